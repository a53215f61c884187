"""What a scene's scripted operator is written with: its `Move`, and some pose arithmetic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import GripperState

POINTING_DOWN = Rotation.from_quat([1, 0, 0, 0])
METRES_PER_RAD = 0.02  # To weigh a turn against a shift.
_STAGE_M = 0.3  # More than any stage has to go, so that a later stage always counts as nearer.
_GRASP_WITHIN_M, _HOVER_M, _FREE_PLAY_M = 0.004, 0.045, 0.01


class Move(NamedTuple):
    """What the scripted operator should do now. With two arms, give a pair of each."""

    aims: Pose | Sequence[Pose | None] | None  # Where the tool should go. None leaves it there.
    closed: bool | Sequence[bool] = ()  # Whether the gripper should be closed.
    stage: int = 0  # An intervention ends when this rises.
    to_go_m: float | None = None  # Falls with progress. None judges each step by its aim.
    # For task.wrench: six numbers for each arm, in N and Nm along the tool's axes. They add to the
    # push towards its aim.
    wrench: ArrayLike = 0

    @property
    def each_aim(self) -> Sequence[Pose | None]:
        return self.aims if isinstance(self.aims, Sequence) else [self.aims]

    @property
    def each_closed(self) -> np.ndarray:
        return np.atleast_1d(self.closed)


def staged(aims: Sequence[Pose | None], closed: Sequence[bool], stage: int, m: float) -> Move:
    """A move with `m` metres to go within its stage."""
    return Move(aims, closed, stage, m - stage * _STAGE_M)


def shifted(pose: Pose, *offset: float) -> Pose:
    """Returns `pose` moved along its own axes. Offsets that are left out are zero."""
    return pose.moved(np.pad(offset, (0, 6 - len(offset))))


def carrying(tool: Pose, part: Pose, goal: Pose) -> Pose:
    """Where the tool must be for the part that it holds to be at `goal`."""
    return tool.relative_to(part).placed_in(goal)


def level(position_m: np.ndarray, yaw_rad: float) -> Pose:
    """Returns a pose that points straight down."""
    return Pose(position_m, Rotation.from_rotvec([0, 0, yaw_rad]) * POINTING_DOWN)


def heading_rad(pose: Pose) -> float:
    x, y, _ = pose.rotation.apply([1, 0, 0])
    return float(np.arctan2(y, x))


def descend(tool: Pose, goal: Pose, hover_m: float, play_m: float) -> tuple[Pose, float]:
    """Returns the next aim on a path that arrives from above, and the distance left."""
    off = goal.offset_to(tool)
    mismatch_m = float(np.linalg.norm(off[:2]) + METRES_PER_RAD * np.linalg.norm(off[3:]))
    height_m = min(hover_m, 2 * max(0.0, mismatch_m - play_m))
    # Too low to go sideways: the lower it is, the more it first rises.
    stay = np.clip((height_m + off[2]) / (0.6 * hover_m) - 0.4, 0, 0.9)
    return shifted(goal, *(stay * off[:2]), -height_m), mismatch_m + 0.4 * abs(float(off[2]))


def pick(tool: Pose, hand: GripperState, grasp: Pose) -> tuple[Pose | None, bool, float]:
    """Returns an empty hand's next aim, whether it should be closed, and the distance left."""
    aim, to_go_m = descend(tool, grasp, _HOVER_M, _FREE_PLAY_M)
    if hand.moving:
        return None, hand.closed, to_go_m
    if hand.closed:  # On nothing.
        return None, False, to_go_m + _HOVER_M
    distance_m, turn_rad = tool.distance_to(grasp)
    return aim, distance_m + METRES_PER_RAD * turn_rad < _GRASP_WITHIN_M, to_go_m
