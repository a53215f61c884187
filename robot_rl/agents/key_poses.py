"""Labels that cost nothing: where the tools next were when something happened.

A successful episode is cut into legs at each gripper command. The arms' own poses at the end of a
leg tell each of its frames where to head. With no gripper, the one leg ends at the success.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.episode import Episode


class Leg(NamedTuple):
    grip: str
    frames: slice


def grips(state: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each frame, the grippers' state as a name: "", "open/", "closed/open/" and so on."""
    names = np.full(len(state["position_m"]), "")
    for key in sorted(key for key in state if key.endswith("gripper_closed")):
        names = np.char.add(names, np.where(state[key][:, 0] > 0, "closed/", "open/"))
    return names


def legs(episode: Episode) -> list[Leg]:
    names = grips(episode.state)
    firsts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1)]
    ends = [*firsts[1:], len(names)]
    return [Leg(str(names[a]), slice(a, b)) for a, b in zip(firsts, ends, strict=True)]


def usual_grips(demos: Sequence[Episode]) -> tuple[str, ...]:
    return Counter(tuple(leg.grip for leg in legs(e)) for e in demos).most_common(1)[0][0]


def sound_legs(episode: Episode, usual: tuple[str, ...]) -> list[Leg]:
    """Its last legs, as far back as they run as usual. A missed grasp was no key pose."""
    sound: list[Leg] = []
    for leg, grip in zip(reversed(legs(episode)), reversed(usual), strict=False):
        if leg.grip != grip:
            break
        sound.insert(0, leg)
    return sound


def goal_offsets(tool_poses: np.ndarray) -> np.ndarray:
    """From each pose to the last, along the tool's axes, in metres and radians. Six an arm."""
    columns = []
    for poses in np.split(tool_poses, tool_poses.shape[1] // 7, axis=1):
        rotations = Rotation.from_quat(poses[:, 3:])
        shifts_m = rotations.inv().apply(poses[-1, :3] - poses[:, :3])
        columns += [shifts_m, (rotations.inv() * rotations[-1]).as_rotvec()]
    return np.hstack(columns, dtype=np.float32)
