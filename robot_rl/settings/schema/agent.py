"""The keys under `agent`. Their defaults and meaning are in configs/agent/."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import FOR_ACTING, Plugin
from robot_rl.settings.schema import types as t


@dataclass(frozen=True)
@t.defaults_from("agent/rlpd.yaml", "keypoints")
class KeypointSettings:
    per_camera: t.PositiveCount
    first_updates: t.PositiveCount
    refit_updates: t.Count
    refit_every_steps: t.PositiveCount
    max_disagreement_m: t.Reach
    focus: t.NonNegative = t.DEFAULT
    readings: t.Count = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("agent/rlpd.yaml", "gripper")
class GraspSettings:
    """The keys that apply only to a task with a gripper."""

    toggle_penalty: t.NonNegative = t.DEFAULT
    toggle_imitation_weight: t.NonNegative = t.DEFAULT
    imitation_weight: t.NonNegative = t.DEFAULT
    target_entropy: t.Number = t.DEFAULT
    guidance_reach_m: t.Reach = t.DEFAULT
    guidance_gain: t.Positive = t.DEFAULT
    pretrain_updates: t.Count = t.DEFAULT
    focus: t.NonNegative = t.DEFAULT
    readings: t.Count = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("agent/residual.yaml", "base_policy")
class BasePolicySettings:
    keypoints: t.PositiveCount = t.DEFAULT
    refit_updates: t.Count = t.DEFAULT
    refit_every_steps: t.PositiveCount = t.DEFAULT
    goal_pull: Annotated[float, t.Range(0, 1)] = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("agent/residual.yaml")
class SacSettings:
    """The keys that a robot's agent and Gymnasium's have in common."""

    name: t.Text
    hidden_sizes: t.Items[t.PositiveCount]
    critics: t.PositiveCount
    target_critics: t.PositiveCount
    updates_per_step: t.PositiveCount
    batch_size: Annotated[int, t.Range(2)]
    replay_steps: t.PositiveCount
    discount: t.Fraction
    learning_rate: t.Positive
    target_rate: t.Fraction
    initial_temperature: t.Positive
    imitation_weight: t.NonNegative
    _: KW_ONLY
    residual_penalty: t.NonNegative = t.DEFAULT
    offline_updates: Annotated[t.Count, "of offline RL, before the arm moves"] = t.DEFAULT
    base_policy: BasePolicySettings = BasePolicySettings()
    encoder: Plugin | None = None
    extra_loss: Plugin | None = None
    custom: Plugin | None = None

    @property
    def acting_plugins(self) -> dict[str, Plugin]:
        return {name: plugin for name in FOR_ACTING if (plugin := getattr(self, name))}

    def __post_init__(self) -> None:
        if self.target_critics > self.critics:
            raise InputError(
                f"agent.target_critics ({self.target_critics}) cannot exceed agent.critics "
                f"({self.critics})."
            )


@dataclass(frozen=True)
@t.defaults_from("agent/rlpd.yaml")
class AgentSettings(SacSettings):
    n_step: t.PositiveCount
    target_entropy: t.Number
    guidance_weight: t.NonNegative
    use_cameras: t.Flag
    keypoints: KeypointSettings
    method: Literal["residual", "rlpd", "bc", "hg_dagger"] = t.DEFAULT
    pretrain_updates: t.Count = t.DEFAULT
    gripper: GraspSettings = GraspSettings()
    vision: Literal["cloned", "keypoints", "pooling"] = t.DEFAULT
    use_demos: t.Flag = t.DEFAULT
    warm_up_steps: t.Count = t.DEFAULT
    entropy_backup: t.Flag = t.DEFAULT
    actor_follows: Literal["mean", "least"] = t.DEFAULT

    @property
    def is_cloning(self) -> bool:
        return self.method in ("bc", "hg_dagger")

    def sees_by(self, vision: str) -> bool:
        return self.use_cameras and self.vision == vision

    def __post_init__(self) -> None:
        if self.vision == "pooling" and (self.guidance_weight or self.method != "rlpd"):
            raise InputError(
                "agent.vision=pooling is trained by a critic and predicts no goal, so it needs "
                "agent.method=rlpd and agent.guidance_weight=0. agent=hil_serl sets all three."
            )
        if self.method == "residual" and self.vision != "cloned":
            raise InputError(
                f"agent.vision={self.vision} has no base policy for agent.method=residual to "
                "correct. Add agent=rlpd."
            )
        if not self.use_demos and (self.method != "rlpd" or self.vision == "cloned"):
            raise InputError(
                f"agent={self.name} clones the demonstrations, so it needs agent.use_demos=true. "
                "agent=rlpd can do without."
            )
        super().__post_init__()
