"""Which keys must match between two sets of settings, and when.

The arm's limits are the exception: they may be tightened at any time, and never loosened.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import Tree, as_tree, difference, flattened, value_at


def _under(section: str, names: str) -> tuple[str, ...]:
    return tuple(f"{section}.{name}" for name in names.split())


_DATA = _under("task", "control_hz step_m step_rad axes wrench cameras image_size_px crops gripper")
_TASK_STRUCTURE = _under("task", "second_arm backward reward.stages")
_NETWORKS = _under(
    "agent",
    "hidden_sizes critics use_cameras vision method keypoints.per_camera keypoints.readings "
    "base_policy.keypoints encoder extra_loss custom",
)
_START = "reset.position_m reset.quaternion_xyzw"

# For each occasion, the keys or whole sections that must match.
MUST_MATCH = {
    # Between an actor and its learner, together with the layouts that `specs` adds.
    "handshake": ("task",),
    # Between a new run and an earlier one that it names.
    "reuse": (*_DATA, *_TASK_STRUCTURE),
    "init": (*_DATA, *_TASK_STRUCTURE, *_NETWORKS),
    # On resume, according to what the run holds already.
    "episodes": ("task",),  # Except its crops, since demonstrations keep their whole frames.
    "features": ("vision.channels", "vision.trunk"),
    "updates": ("agent",),
    "policy": ("task.crops",),
    "checkpoint": ("init", "reuse", "base"),
    "classifier": ("classifier", "task.crops"),
    # Between config.yaml and the copy in the manifest and checkpoints, to detect an edit by hand.
    "stored": (
        "task.name",
        *_DATA,
        *_under("task", f"{_START} backward reward scene.name scene.custom id kwargs"),
        *_under("task.second_arm", f"gripper {_START}"),
        *_under("vision", "channels trunk"),
        *_under("classifier", "confirm_frames condition"),
        *_NETWORKS,
        "agent.gripper.readings",
        # The count of updates, which numbers the checkpoints, depends on these.
        *_under("agent", "updates_per_step pretrain_updates gripper.pretrain_updates"),
        *_under("agent", "warm_up_steps use_demos"),
    ),
}
# Of these keys, only the aspect that shapes data and weights is compared.
_ASPECTS: dict[str, Callable[[Any], Any]] = {
    "base": lambda base: {
        "max_correction": base["max_correction"]
        if base and (base["path"] or base["custom"])
        else None
    },
    "task.second_arm": lambda arm: arm and {"gripper": arm["gripper"]},
    "task.backward": bool,
    "task.reward.stages": lambda stages: len(stages or ()),
    "agent.method": lambda method: "bc or hg_dagger" if method in ("bc", "hg_dagger") else method,
}

_LIMITS = ("task.limits.", "task.second_arm.limits.", "task.reset.speed_")
# A smaller workspace needs nearer starts, and a lower force limit needs a gentler guarded move.
_SHRINK_WITH_LIMITS = (".spread_m", ".spread_rad", ".until_n")
_GROWS_WITH_LIMITS = "task.reset.timeout_s"  # A slower reset needs more time.
_BRIDGE_LIMITS = (
    "rig.bridge.limits.resting_force_n",
    "rig.ros.franka.collision.",
    "rig.ros.franka.homing.speed_rad_s",
)


def mismatch(occasion: str, old: Tree, new: Tree) -> str | None:
    """Describes the first key that must match on this occasion and does not."""
    for key in MUST_MATCH[occasion]:
        before, after = value_at(old, key), value_at(new, key)
        if aspect := _ASPECTS.get(key):
            before, after = aspect(before), aspect(after)
        if different := difference(before, after, key):
            return different
    return None


def fixed_values(tree: Tree) -> dict[str, Any]:
    """The values that a run stores beside its data, by dotted key. A missing one is None."""
    return {key: value_at(tree, key) for key in MUST_MATCH["stored"]}


def specs(task: TaskSettings, backbone_sha256: str | None) -> Tree:
    """What an actor and its learner compare in the handshake.

    The layouts follow from the task, but another release might derive them differently.
    """
    frame = [task.image_size_px, task.image_size_px, 3]
    return {
        "task": as_tree(task),
        "observation": {"images": dict.fromkeys(task.cameras, frame), "state": task.state_sizes},
        "action": {"size": task.layout.size, "grippers": list(task.layout.gripper_arms)},
        "vision": {"trunk_sha256": backbone_sha256},
    }


def task_difference(
    old: Tree, new: Tree, widest: dict[str, Any], occasion: str = "handshake"
) -> str | None:
    """Like `mismatch`, but ignores the limits, and what changes because they were tightened."""
    before, after = _values(old, occasion), _values(new, occasion)
    is_tightened = any(
        key.startswith(_LIMITS) and not before.get(key) == after.get(key) == value
        for key, value in widest.items()
    )
    # Empty sections go last, so that the message names a key inside the other side's section.
    for key in sorted(before | after, key=lambda key: {} in (before.get(key), after.get(key))):
        follows_limits = _is_bounded(key) or key == _GROWS_WITH_LIMITS
        is_free = key.startswith(_LIMITS) or (is_tightened and follows_limits)
        if before.get(key) != after.get(key) and not (is_free and key in before and key in after):
            return f"{key} is {before.get(key)!r}, not {after.get(key)!r}"
    return None


def limit_values(tree: Tree) -> dict[str, Any]:
    """The task's limits, and the values that may have to shrink with them, by dotted key."""
    return {k: v for k, v in flattened(tree.get("task"), "task").items() if _is_bounded(k)}


def bridge_limits(rig_tree: Tree) -> dict[str, Any]:
    """The rig's limits that only its bridge can apply, by dotted key."""
    return {k: v for k, v in flattened(rig_tree, "rig").items() if k.startswith(_BRIDGE_LIMITS)}


def loosening(widest: dict[str, Any], tree: Tree) -> str | None:
    """Describes the first of the task's limits that allows more than `widest` does."""
    return exceeding(widest, limit_values(tree))


def exceeding(widest: dict[str, Any], values: dict[str, Any]) -> str | None:
    """Describes the first of `values` that allows more than `widest` does."""
    for key, value in values.items():
        if not _is_within(key, value, widest.get(key)):
            return f"{key} is {widest[key]!r}, not {value!r}"
    return None


def _values(tree: Tree, occasion: str) -> dict[str, Any]:
    sections = (flattened(value_at(tree, key), key) for key in MUST_MATCH[occasion])
    return {key: value for section in sections for key, value in section.items()}


def _is_bounded(key: str) -> bool:
    return key.startswith(_LIMITS) or (".reset." in key and key.endswith(_SHRINK_WITH_LIMITS))


def _is_within(key: str, value: Any, bound: Any) -> bool:
    if bound is None or value is None:  # None means no limit.
        return bound is None
    try:
        value, bound = np.asarray(value, float), np.asarray(bound, float)
    except (TypeError, ValueError):  # An actor may send anything.
        return False
    compare = np.greater_equal if key.endswith(".low_m") else np.less_equal
    return value.shape == bound.shape and bool(compare(value, bound).all())
