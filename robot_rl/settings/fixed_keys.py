"""The keys that give a run's stored actions, observations, rewards and weights their meaning."""

from typing import Any

_START = ("reset.position_m", "reset.quaternion_xyzw")
_KEYS = {
    "task": (
        *("name", "control_hz", "step_m", "step_rad", "cameras", "image_size_px", "crops"),
        *("gripper", *_START, "second_arm.gripper", *(f"second_arm.{key}" for key in _START)),
        *("backward", "reward", "scene.name", "scene.custom", "id", "kwargs"),
    ),
    "vision": ("channels", "trunk"),
    "classifier": ("confirm_frames", "condition"),
    "agent": (
        *("method", "hidden_sizes", "critics", "use_cameras", "vision", "keypoints.per_camera"),
        *("keypoints.readings", "gripper.readings"),
        # These number the checkpoints.
        *("updates_per_step", "pretrain_updates", "gripper.pretrain_updates", "warm_up_steps"),
        "use_demos",
    ),
}


def fixed_values(tree: dict) -> dict[str, Any]:
    """By dotted key. One that the tree lacks is None."""
    keys = (f"{section}.{name}" for section, names in _KEYS.items() for name in names)
    return {key: value_at(tree, key) for key in keys}


def value_at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree
