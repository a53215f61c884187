"""Refuses a reward that cannot tell success from failure, as when its units are wrong.

These checks are not in the schema, so that a run stored with such a reward still opens.
"""

import math

import numpy as np

from robot_rl.core.actions import ARM_NAMES
from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError
from robot_rl.settings.schema.reward import Condition, PoseThreshold
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskArm, TaskSettings

_MAX_TORQUE_NM = 200.0
_METRES = 2.0, "It is in metres, not millimetres or centimetres."
# The largest magnitude that makes sense, and a hint for a larger one.
_UNITS = {
    "tool_position_m": _METRES,
    "position_m": _METRES,
    "rotation_rad": (math.pi, "It is in radians, not degrees."),
    "force_n": (1000.0, "It is in newtons."),
    "torque_nm": (_MAX_TORQUE_NM, "It is in newton metres."),
}


def require_telling_reward(settings: Settings) -> None:
    task, criteria = settings.task, settings.task.reward.all_parts()
    if settings.classifier.condition:
        criteria["classifier.condition"] = settings.classifier.condition
    for key, criterion in criteria.items():
        arm = task.arms[ARM_NAMES.index(criterion.arm)]
        if isinstance(criterion, Condition):
            _check_condition(key, criterion, arm)
        else:
            _check_pose(key, criterion, arm)
    _require_unmet_at_start(task)


def _check_condition(key: str, condition: Condition, arm: TaskArm) -> None:
    largest, hint = _UNITS.get(condition.field, (1.0, ""))
    low = -math.inf if condition.low is None else condition.low
    high = math.inf if condition.high is None else condition.high
    for name, bound in (("low", low), ("high", high)):
        if largest < abs(bound) < math.inf:
            raise InputError(f"{key}.{name} is {bound:g}, too large for {condition.field}. {hint}")
    lowest, highest = _reach(condition, arm)
    is_always, is_never = low <= lowest and highest <= high, low > highest or high < lowest
    if is_always or is_never:
        within = "" if condition.is_of_gripper else f" within {arm.key}.limits"
        raise InputError(
            f"{key} {'always' if is_always else 'never'} holds, since {condition.field} runs from "
            f"{lowest:.3g} to {highest:.3g}{within}. {hint}".rstrip()
        )


def _reach(condition: Condition, arm: TaskArm) -> tuple[float, float]:
    """The lowest and highest value that the field can take in an episode."""
    limits, axis = arm.limits, "xyz".index(condition.axis or "x")
    if condition.is_of_gripper:
        return 0.0, 1.0
    if condition.field == "tool_position_m":
        return limits.low_m[axis], limits.high_m[axis]
    highest = {
        "position_m": math.dist(limits.low_m, limits.high_m),
        "rotation_rad": limits.rotation_rad[axis] + arm.limits.leash_rad,
        "force_n": limits.force_n,
        "torque_nm": _MAX_TORQUE_NM,
    }[condition.field]
    return -highest, highest


def _check_pose(key: str, pose: PoseThreshold, arm: TaskArm) -> None:
    if pose.quaternion_xyzw:
        arm.require_turn(f"{key}.quaternion_xyzw", pose.quaternion_xyzw, slack_rad=pose.within_rad)


def _require_unmet_at_start(task: TaskSettings) -> None:
    reward = task.reward
    if reward.classifier or reward.key or reward.custom:
        return
    parts = reward.parts("task.reward").values()
    if any(isinstance(part, Condition) and part.is_of_gripper for part in parts):
        return  # Only the reset script knows how a gripper starts.
    state = {name: np.zeros(size) for name, size in task.state_sizes.items()}
    start = Observation({}, {}, state, tuple(arm.reset.start for arm in task.arms))
    if reward.holds(start):
        raise InputError(
            "task.reward already holds at task.reset.position_m, so every episode would succeed "
            "at once. Check its bounds and their units: metres, radians and newtons."
        )
