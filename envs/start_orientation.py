"""Catches a wrong start orientation before the first reset turns the tool to it."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.errors import InputError
from robot_rl.settings.schema.task import TaskArm

# Beyond the task's own limits. A tool that points down, written wxyz, is 120 degrees off or more.
# The limit for a real arm is tighter, since the operator can turn it by hand first.
_MAX_REAL_TURN_RAD, _MAX_SIM_TURN_RAD = math.radians(45), math.radians(100)


def require_near_start(arm: TaskArm, tool: Rotation, is_real: bool) -> None:
    given = arm.reset.quaternion_xyzw
    turn_rad = (arm.reset.start.rotation.inv() * tool).as_rotvec()
    excess_rad = np.maximum(0, np.abs(turn_rad) - arm.limits.rotation_rad)
    angle_rad = float(np.linalg.norm(turn_rad))
    is_far = np.linalg.norm(excess_rad) > _MAX_REAL_TURN_RAD
    if angle_rad <= _MAX_SIM_TURN_RAD and not (is_real and is_far):
        return
    reordered = [*given[1:], given[0]]
    if (Rotation.from_quat(reordered).inv() * tool).magnitude() < angle_rad / 2:
        advice = f"If you wrote it with w first, it should be {reordered}."
    else:
        advice = "Correct it: the order is x, y, z, w, and [1, 0, 0, 0] points straight down."
    if is_real:
        advice += " If it is right, turn the tool near to it first, by hand or with teach."
    now = (tool.as_quat().round(3) + 0).tolist()
    raise InputError(
        f"the start orientation {arm.key}.reset.quaternion_xyzw, {list(given)}, is "
        f"{math.degrees(angle_rad):.0f} degrees from the tool's, {now}. Nothing has moved. {advice}"
    )
