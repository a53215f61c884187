"""Finds keys that the user gave and that nothing would read."""

from collections.abc import Iterator
from typing import Any

from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.settings import packaged
from robot_rl.settings.layers import GROUPS, Layer
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.trees import leaves

_OF_SAC = (
    *("target_critics", "initial_temperature", "target_entropy", "entropy_", "actor_follows"),
    *("imitation_weight", "gripper.imitation_weight", "gripper.target_entropy", "random_steps"),
)
_OF_GUIDANCE = "guidance_", "gripper.guidance_"
_OF_RL = (
    *(*_OF_SAC, *_OF_GUIDANCE, "gripper.toggle_", "critics", "discount", "n_step"),
    *("warm_up_steps", "target_rate", "residual_penalty", "custom"),
)
_OF_BASE_POLICY = "base_policy.", "encoder", "extra_loss"
_OF_GOAL_AGENT = *_OF_GUIDANCE, "gripper.toggle_", "gripper.focus", "gripper.readings"
# An unused budget cannot make anyone misread a result, so these are reported, not refused.
_BUDGETS = ("_updates", "refit_every_steps")


def without_effect(settings: AnySettings, layers: list[Layer]) -> dict[str, str]:
    """For each given key that would change nothing, the reason. Default values are allowed."""
    is_gym = isinstance(settings, GymSettings)
    given = {k: v for layer in layers if not layer.is_stored for k, v in leaves(layer.tree)}
    found = {
        key: reason
        for prefixes, reason in (_unused_in_gym if is_gym else _unused)(settings)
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


def _keys(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"agent.{name}" for name in names)


def _unused_in_gym(settings: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    if settings.agent.method == "residual":
        yield _keys(_OF_SAC), "it is a key of agent=sac"
        yield ("agent.base_policy.goal_pull",), "task=gym has no goal-pose regressor"
    else:
        others = (
            *_OF_BASE_POLICY,
            "n_step",
            "pretrain_updates",
            "offline_updates",
            "residual_penalty",
        )
        yield _keys(others), "it is a key of agent=residual"


def _unused(settings: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """The prefixes of keys that nothing reads under these settings, and why."""
    agent = settings.agent
    if not settings.task.layout.gripper_arms:
        yield ("agent.gripper.",), "the task has no gripper"
    if agent.method == "residual":
        yield _keys(_OF_SAC), "it is a key of agent=rlpd"
    else:
        yield _keys(("residual_penalty", "offline_updates")), "it is a key of agent=residual"
    if agent.vision == "cloned":
        yield _keys(_OF_GOAL_AGENT), "it is a key of agent=rlpd"
        yield ("agent.keypoints.refit_every_steps",), "agent.base_policy sets when to refit"
    else:
        yield _keys(_OF_BASE_POLICY), f"agent={agent.name} has no base policy"
    if agent.is_cloning:
        yield _keys(_OF_RL), f"agent={agent.method} has no critic"
    if agent.is_cloning and agent.vision == "cloned":
        of_updates = "batch_size", "learning_rate", "replay_steps"
        yield _keys(of_updates), f"agent={agent.method} has only the base policy"
    if not agent.use_cameras:
        of_vision = "encoder", "base_policy.keypoints", "base_policy.goal_pull"
        yield _keys(of_vision), "agent.use_cameras is false"
    if not agent.use_cameras or agent.vision == "pooling":
        of_regressor = "agent.keypoints.", "agent.gripper.focus", "agent.gripper.readings"
        yield (*of_regressor, "agent.gripper.guidance_"), "this agent has no goal-pose regressor"
    if not agent.use_cameras and agent.guidance_weight:
        yield ("agent.guidance_weight",), "agent.use_cameras is false"
    if not agent.guidance_weight and agent.vision != "cloned":
        yield ("agent.gripper.guidance_",), "agent.guidance_weight is 0"
    if not agent.use_demos:
        yield (
            ("agent.pretrain_updates", "agent.gripper.pretrain_updates"),
            "agent.use_demos is false",
        )
    if not settings.init:
        yield ("agent.warm_up_steps",), "there is no init="
    if not settings.base.is_given:
        yield ("base.",), "there is no base.path or base.custom"
    if settings.base.custom:
        of_checkpoint = "base.control_hz", "base.cameras.", "base.instruction"
        yield of_checkpoint, "it is for a LeRobot checkpoint"
    if settings.guide.policy is None:
        yield ("guide.first_steps", "guide.share", "guide.fade_minutes"), "guide.policy is null"
    if settings.vision.trunk:
        yield ("vision.weights",), "vision.trunk replaces the pretrained backbone"
    if not settings.task.reward.classifier:
        yield ("classifier.condition", "verdicts."), "task.reward.classifier is false"
    if settings.task.wrench:
        yield ("operator.scripted.reaction_s",), "with task.wrench it reacts at once"
    if settings.rig.is_in_process:
        yield ("rig.cameras.",), "the simulator's cameras are in its scene"
    if settings.rig.lerobot:
        yield ("rig.impedance.", "rig.reset_gains."), "position servos have no impedance controller"
        yield ("rig.limits.force_n", "rig.limits.resting_force_n"), "there is no force sensor"


def _packaged_values(settings: AnySettings) -> dict[str, Any]:
    if isinstance(settings, GymSettings):
        name = settings.agent.name
        is_packaged = name in packaged.choices("agent", is_gym=True)
        return dict(leaves({"agent": packaged.section("agent", name, True) if is_packaged else {}}))
    tree = packaged.defaults()
    for group in GROUPS:
        if (name := getattr(settings, group).name) in packaged.choices(group):
            tree[group] = packaged.section(group, name)
    return dict(leaves(tree))
