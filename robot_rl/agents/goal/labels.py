"""Hindsight labels for the goal-pose regressor: the offset from each frame to its next subgoal.

A successful episode is cut into segments at each gripper command. The arms' poses at the end of a
segment are the subgoal of all its frames. With no gripper, the one segment ends at the success.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.episode import Episode

_MIN_DEMOS = 5
_FIXED_WITHIN_M, _FIXED_WITHIN_RAD = 0.002, 0.02  # Standard deviations.


class Segment(NamedTuple):
    gripper_state: str
    frames: slice


def gripper_states(state: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each frame, the grippers' state as a name: "", "open/", "closed/open/" and so on."""
    names = np.full(len(state["position_m"]), "")
    for key in sorted(key for key in state if key.endswith("gripper_closed")):
        names = np.char.add(names, np.where(state[key][:, 0] > 0, "closed/", "open/"))
    return names


def segments(episode: Episode) -> list[Segment]:
    names = gripper_states(episode.state)
    firsts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1)]
    ends = [*firsts[1:], len(names)]
    return [Segment(str(names[a]), slice(a, b)) for a, b in zip(firsts, ends, strict=True)]


def usual_gripper_states(demos: Sequence[Episode]) -> tuple[str, ...]:
    return Counter(
        tuple(segment.gripper_state for segment in segments(e)) for e in demos
    ).most_common(1)[0][0]


def valid_segments(episode: Episode, usual: tuple[str, ...]) -> list[Segment]:
    """The last segments that follow the usual gripper states. A missed grasp is no subgoal."""
    valid: list[Segment] = []
    for segment, gripper_state in zip(reversed(segments(episode)), reversed(usual), strict=False):
        if segment.gripper_state != gripper_state:
            break
        valid.insert(0, segment)
    return valid


def goal_offsets(tool_poses: np.ndarray) -> np.ndarray:
    """The offset from each pose to the last, as six numbers for each arm."""
    arms = np.split(tool_poses, tool_poses.shape[1] // 7, axis=1)
    return np.hstack([offsets_to(poses[-1], poses) for poses in arms], dtype=np.float32)


def last_motions(tool_poses: np.ndarray) -> np.ndarray:
    """The motion that led to each pose, as six numbers for each arm. The first is zero."""
    arms = np.split(tool_poses, tool_poses.shape[1] // 7, axis=1)
    backwards = [offsets_to(np.r_[poses[:1], poses[:-1]], poses) for poses in arms]
    return -np.hstack(backwards, dtype=np.float32)


def offsets_to(goal: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The offset from each pose to the goal, along the tool's axes, in metres and radians."""
    back = Rotation.from_quat(poses[:, 3:]).inv()
    turns_rad = (back * Rotation.from_quat(goal[..., 3:])).as_rotvec()
    return np.hstack([back.apply(goal[..., :3] - poses[:, :3]), turns_rad])


def fixed_subgoal_poses(
    demos: Sequence[Episode], usual: tuple[str, ...]
) -> dict[tuple[str, int], np.ndarray]:
    """The subgoals that were about the same in every demonstration, by gripper state and arm.

    An example is where two arms meet: nothing in the images marks it, but the arm measures it.
    """
    regular = [e for e in demos if tuple(segment.gripper_state for segment in segments(e)) == usual]
    fixed = {}
    for index, gripper_state in enumerate(usual[:-1] if len(regular) >= _MIN_DEMOS else ()):
        if usual[:-1].count(gripper_state) > 1:
            continue
        ends = np.array([e.tool_poses[segments(e)[index].frames][-1] for e in regular])
        for arm, poses in enumerate(np.split(ends, ends.shape[1] // 7, axis=1)):
            mean = np.r_[poses[:, :3].mean(0), Rotation.from_quat(poses[:, 3:]).mean().as_quat()]
            spreads = np.sqrt(np.mean(offsets_to(mean, poses) ** 2, axis=0))
            if spreads[:3].max() < _FIXED_WITHIN_M and spreads[3:].max() < _FIXED_WITHIN_RAD:
                fixed[gripper_state, arm] = mean.astype(np.float32)
    return fixed
