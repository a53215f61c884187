"""The keys that limit the arm. A run's may be tightened at any time, and never loosened."""

from typing import Any

import numpy as np

from robot_rl.settings.trees import flattened

_LIMITS = ("task.limits.", "task.second_arm.limits.", "task.reset.speed_")
# A smaller workspace needs nearer starts, a lower force a gentler probe, a slower reset more time.
_GENTLER, _LONGER = (".spread_m", ".spread_rad", ".until_n"), "task.reset.timeout_s"
_OF_BRIDGE = (
    "rig.bridge.limits.resting_force_n",
    "rig.ros.franka.collision.",
    "rig.ros.franka.homing.speed_rad_s",
)


def limit_values(tree: dict) -> dict[str, Any]:
    """By dotted key, with those that may have to shrink with them."""
    return {key: value for key, value in _task_values(tree).items() if _is_bounded(key)}


def loosening(widest: dict[str, Any], tree: dict) -> str | None:
    """Names the first of the tree's limits that allows more than `widest`."""
    return exceeding(widest, limit_values(tree))


def bridge_limits(rig_tree: dict) -> dict[str, Any]:
    """By dotted key, those of a rig that only its bridge can apply."""
    return {k: v for k, v in flattened(rig_tree, "rig").items() if k.startswith(_OF_BRIDGE)}


def exceeding(widest: dict[str, Any], values: dict[str, Any]) -> str | None:
    for key, value in values.items():
        if not _is_within(key, value, widest.get(key)):
            return f"{key} is {widest[key]!r}, not {value!r}"
    return None


def task_difference(old: dict, new: dict, widest: dict[str, Any]) -> str | None:
    """Names the first key at which two trees' tasks differ, other than for a limit's sake."""
    before, after = _task_values(old), _task_values(new)
    is_tightened = any(
        key.startswith(_LIMITS) and not before.get(key) == after.get(key) == value
        for key, value in widest.items()
    )
    # A section that only one of them has is named by a key within it.
    for key in sorted(before | after, key=lambda key: {} in (before.get(key), after.get(key))):
        is_free = key.startswith(_LIMITS) or (is_tightened and (_is_bounded(key) or key == _LONGER))
        if before.get(key) != after.get(key) and not (is_free and key in before and key in after):
            return f"{key} is {before.get(key)!r}, not {after.get(key)!r}"
    return None


def _task_values(tree: dict) -> dict[str, Any]:
    return flattened(tree.get("task"), "task")


def _is_bounded(key: str) -> bool:
    return key.startswith(_LIMITS) or (".reset." in key and key.endswith(_GENTLER))


def _is_within(key: str, value: Any, bound: Any) -> bool:
    """None is no limit at all."""
    if bound is None or value is None:
        return bound is None
    try:
        value, bound = np.asarray(value, float), np.asarray(bound, float)
    except (TypeError, ValueError):  # An actor may send anything.
        return False
    compare = np.greater_equal if key.endswith(".low_m") else np.less_equal
    return value.shape == bound.shape and bool(compare(value, bound).all())
