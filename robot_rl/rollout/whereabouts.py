"""Where the tool is in its workspace, and which way the operator's inputs move it on each view."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import ARM_NAMES
from robot_rl.core.geometry import Pose
from robot_rl.envs.rig import Rig
from robot_rl.settings.schema.root import Settings

_AT_LIMIT_M, _AT_LIMIT_RAD = 0.003, 0.02


def whereabouts(
    settings: Settings, rig: Rig, tools: Sequence[Pose], arm: int, cameras: Iterable[str]
) -> dict[str, Any]:
    """Of the arm that the operator drives, in its base's frame."""
    own, tool, person = settings.task.arms[arm], tools[arm], settings.operator.person
    limits, heading_rad = own.limits, person.heading_rad if person else 0.0
    in_room = Rotation.from_rotvec([0, 0, heading_rad]).as_matrix()
    turn_rad = own.reset.start.offset_to(tool)[3:]
    gaps_m = [tool.position_m - limits.low_m, limits.high_m - tool.position_m]
    directions = {}
    for name in cameras:
        with contextlib.suppress(KeyError):  # Only the simulator's cameras have a known mounting.
            if rig.truth:
                right_and_down = rig.truth.data.camera(name).xmat.reshape(3, 3)[:, :2] * [1, -1]
                directions[name] = (in_room.T @ right_and_down).round(2).tolist()
    return {
        "arm": ARM_NAMES[arm] if settings.task.second_arm else None,
        "tool_m": tool.position_m.tolist(),
        "box_m": [limits.low_m, limits.high_m],
        "heading_rad": heading_rad - (person.second_base_rad if person and arm else 0),
        "at_limits": np.argwhere(np.less(gaps_m, _AT_LIMIT_M)).tolist(),  # Each a side and an axis.
        "at_turn_limit": bool(np.any(limits.rotation_rad - np.abs(turn_rad) < _AT_LIMIT_RAD)),
        "directions": directions,
    }
