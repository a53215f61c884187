"""A scripted operator's skill at a task: where to move next, from any state."""

import abc
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import GripperState
from robot_rl.envs.sim.scenes.scene import POINTING_DOWN

METRES_PER_RAD = 0.02  # To weigh a turn against a shift.
_STAGE_M = 0.3  # More than any stage has to go, so that a later stage always counts as nearer.
_GRASP_WITHIN_M, _HOVER_M, _FREE_PLAY_M = 0.004, 0.045, 0.01


class Move(NamedTuple):
    aims: tuple[Pose | None, ...]  # For each tool. None leaves it where it is.
    closed: tuple[bool, ...] = ()  # For each gripper.
    stage: int = 0
    to_go_m: float = 0.0  # Falls with progress.


class Skill(abc.ABC):
    def __init__(self, scene: Any, control_hz: float) -> None:
        self.scene, self._control_hz = scene, control_hz
        self.hands: list[GripperState] = []  # Kept current by the operator.
        self.demonstrated: list[Pose] = []  # The tool's path in an earlier success.

    @abc.abstractmethod
    def move(self) -> Move: ...

    @abc.abstractmethod
    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Yields one move a step of an attempt that nearly succeeds."""

    def _lasting(self, duration_s: float) -> range:
        return range(round(duration_s * self._control_hz))

    def _until(self, stage: int) -> Iterator[Move]:
        while (move := self.move()).stage < stage:
            yield move


def staged(aims: tuple[Pose | None, ...], closed: tuple[bool, ...], stage: int, m: float) -> Move:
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
