"""Finds keys that the user gave and that nothing would read."""

from collections.abc import Iterator
from typing import Any

from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.settings import packaged
from robot_rl.settings.layers import GROUPS, Layer
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import Tree, leaves

# With a gripper, a key under `agent.gripper` takes the place of each of these.
_GRIPPER_KEYS = {
    "agent.imitation_weight": "imitation_weight",
    "agent.target_entropy": "target_entropy",
    "agent.pretrain_updates": "pretrain_updates",
    "agent.keypoints.focus": "focus",
    "agent.keypoints.readings": "readings",
}
_OF_RL = (
    *("critics", "target_critics", "discount", "n_step", "initial_temperature", "target_entropy"),
    *("imitation_weight", "guidance_", "entropy_backup", "actor_follows", "warm_up_steps"),
    *("target_rate", "gripper.toggle_", "gripper.imitation_weight", "gripper.target_entropy"),
    "gripper.guidance_",
)
# An unused budget cannot make anyone misread a result, so these are reported, not refused.
_BUDGETS = ("_updates", "refit_every_steps")


def for_gripper(settings: Settings, layers: list[Layer]) -> Tree:
    """The values under `agent.gripper` that follow from the general keys that were given."""
    if not settings.task.layout.gripper_arms:
        return {}
    own: Tree = {}
    for layer in (layer for layer in layers if not layer.is_stored):
        given = dict(leaves(layer.tree))
        own |= {name: given[key] for key, name in _GRIPPER_KEYS.items() if key in given}
        if "agent.imitation_weight" in given and settings.agent.imitation_weight == 0:
            own["toggle_imitation_weight"] = 0
        own |= layer.tree.get("agent", {}).get("gripper", {})
    return {"agent": {"gripper": own}}


def without_effect(settings: AnySettings, layers: list[Layer]) -> dict[str, str]:
    """For each given key that would change nothing, the reason. Default values are allowed."""
    if isinstance(settings, GymSettings):
        return {}
    given = {k: v for layer in layers if not layer.is_stored for k, v in leaves(layer.tree)}
    found = {
        key: reason
        for prefixes, reason in _unused(settings)
        for key in given
        if key.startswith(prefixes)
    }
    usual = _packaged_values(settings) if found else {}
    return {key: reason for key, reason in found.items() if usual.get(key) != given[key]}


def require_effect(reasons: dict[str, str]) -> None:
    for key, reason in reasons.items():
        if not key.endswith(_BUDGETS):
            raise InputError(f"{key} would have no effect, since {reason}. Leave it out.")
        log(f"{key} is not used, since {reason}.")


def _unused(settings: Settings) -> Iterator[tuple[tuple[str, ...], str]]:
    """The prefixes of keys that nothing reads under these settings, and why."""
    agent = settings.agent
    if not settings.task.layout.gripper_arms:
        yield ("agent.gripper.",), "the task has no gripper"
    if agent.method != "rlpd":
        yield tuple(f"agent.{key}" for key in _OF_RL), f"agent={agent.method} has no critic"
    if not agent.sees_by("keypoints"):
        of_regressor = "agent.keypoints.", "agent.gripper.focus", "agent.gripper.readings"
        yield (*of_regressor, "agent.gripper.guidance_"), "this agent has no goal-pose regressor"
    if not agent.use_cameras and agent.guidance_weight:
        yield ("agent.guidance_weight",), "agent.use_cameras is false"
    if not agent.guidance_weight:
        yield ("agent.gripper.guidance_",), "agent.guidance_weight is 0"
    if not agent.use_demos:
        yield (
            ("agent.pretrain_updates", "agent.gripper.pretrain_updates"),
            "agent.use_demos is false",
        )
    if not settings.init:
        yield ("agent.warm_up_steps",), "there is no init="
    if settings.guide.policy is None:
        yield ("guide.first_steps", "guide.share", "guide.fade_minutes"), "guide.policy is null"
    if settings.vision.trunk:
        yield ("vision.weights",), "vision.trunk replaces the pretrained backbone"
    if not settings.task.reward.classifier:
        yield ("classifier.condition",), "task.reward.classifier is false"
    if not settings.rig.cell:
        yield ("rig.cameras.",), "the simulator's cameras are in its scene"


def _packaged_values(settings: Settings) -> dict[str, Any]:
    tree = packaged.defaults()
    for group in GROUPS:
        if (name := getattr(settings, group).name) in packaged.choices(group):
            tree[group] = packaged.section(group, name)
    return dict(leaves(tree))
