"""Every config key, typed and bounded. Values and their meaning are in configs/."""

import itertools
from dataclasses import dataclass, field
from typing import Annotated, Literal

from robot_rl.core.episode import is_actor_name
from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema.exchange import ImportedSettings, WandbSettings
from robot_rl.settings.schema.reward import Condition
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.schema.types import (
    Angle,
    Count,
    Fraction,
    NonNegative,
    Positive,
    PositiveCount,
    Range,
    Reach,
    Seconds,
    Spread,
)


@dataclass(frozen=True)
class ScriptedSettings:
    noise: Fraction
    reaction_s: Annotated[float, Range(0, 2)]
    patience_s: Positive
    max_takeover_s: Positive


@dataclass(frozen=True)
class TeleopSettings:
    speed: Fraction
    turn: Fraction
    fine: Fraction
    dead_zone: Annotated[float, Range(0, 0.45)]
    heading_rad: Angle
    hand_back_s: Annotated[float, Range(0, 5)]
    expiry_s: Seconds
    lost_s: Seconds
    device: str | None = None
    second_base_rad: Angle = 3.1416


@dataclass(frozen=True)
class OperatorSettings:
    name: Literal["scripted", "none", "keyboard", "gamepad", "spacemouse"]
    scripted: ScriptedSettings | None = None
    person: TeleopSettings | None = None

    def __post_init__(self) -> None:
        wanted = self.name == "scripted", self.name not in ("scripted", "none")
        if wanted != (self.scripted is not None, self.person is not None):
            raise InputError("choose the operator by its name, as in operator=keyboard.")


@dataclass(frozen=True)
class RecordSettings:
    hold_frames: PositiveCount
    near_misses_per_success: Annotated[float, Range(0, 5)]
    settled_m: Spread = 0.002


@dataclass(frozen=True)
class VisionSettings:
    weights: str | None
    channels: Annotated[int, Range(1, 128)]
    augmented_copies: Annotated[int, Range(0, 20)]
    trunk: Plugin | None = None


@dataclass(frozen=True)
class GuideSettings:
    policy: Plugin | None = None
    first_steps: Count = 20
    share: Fraction = 0.0
    fade_minutes: Positive = 3.0


@dataclass(frozen=True)
class ClassifierSettings:
    updates: PositiveCount
    confirm_frames: PositiveCount
    condition: Condition | None


@dataclass(frozen=True)
class KeypointSettings:
    per_camera: PositiveCount
    first_updates: PositiveCount
    refit_updates: Count
    refit_every_steps: PositiveCount
    max_disagreement_m: Reach
    focus: NonNegative = 3.0
    readings: Count = 2


@dataclass(frozen=True)
class GraspSettings:
    """What only a task with a gripper uses."""

    toggle_penalty: NonNegative = 0.02
    toggle_imitation_weight: NonNegative = 0.3
    imitation_weight: NonNegative = 0.5
    target_entropy: float = -6.0
    guidance_reach_m: Reach = 0.03
    guidance_gain: Positive = 2.5
    pretrain_updates: Count = 3000
    focus: NonNegative = 0.0
    readings: Count = 0


@dataclass(frozen=True)
class AgentSettings:
    name: str
    hidden_sizes: tuple[PositiveCount, ...]
    critics: PositiveCount
    target_critics: PositiveCount
    updates_per_step: PositiveCount
    batch_size: Annotated[int, Range(2)]
    replay_steps: PositiveCount
    discount: Fraction
    n_step: PositiveCount
    learning_rate: Positive
    target_rate: Fraction
    initial_temperature: Positive
    target_entropy: float
    imitation_weight: NonNegative
    guidance_weight: NonNegative
    use_cameras: bool
    keypoints: KeypointSettings
    method: Literal["rlpd", "bc", "hg_dagger"] = "rlpd"
    pretrain_updates: Count = 0
    gripper: GraspSettings = GraspSettings()
    vision: Literal["keypoints", "pooling"] = "keypoints"
    use_demos: bool = True
    warm_up_steps: Count = 200
    entropy_backup: bool = False
    actor_follows: Literal["mean", "least"] = "mean"  # Of the critics.

    def sees_by(self, vision: str) -> bool:
        return self.use_cameras and self.vision == vision

    def __post_init__(self) -> None:
        if self.vision == "pooling" and (self.guidance_weight or self.method != "rlpd"):
            raise InputError(
                "agent.vision=pooling is trained by a critic and places no goal, so it needs "
                "agent.method=rlpd and agent.guidance_weight=0. agent=hil_serl sets all three."
            )
        if not self.use_demos and self.method != "rlpd":
            raise InputError(f"agent.method={self.method} needs agent.use_demos=true.")
        if self.target_critics > self.critics:
            raise InputError(
                f"agent.target_critics ({self.target_critics}) cannot exceed agent.critics "
                f"({self.critics})."
            )


@dataclass(frozen=True)
class LinkSettings:
    address: str | None
    timeout_s: Positive
    keys: str | None = None
    actor_name: str | None = None
    restarts: Count = 3

    def __post_init__(self) -> None:
        if self.actor_name is not None and not is_actor_name(self.actor_name):
            raise InputError("link.actor_name must be up to 64 letters, digits, '.', '-' or '_'.")


@dataclass(frozen=True)
class ConsoleSettings:
    serve: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Range(0, 65535)] = 0


@dataclass(frozen=True)
class Settings:
    seed: Annotated[int, Range(0, 2**32 - 1)]
    pace: Literal["fast", "realtime"]
    robot_minutes: NonNegative
    steps: Count | None
    task: TaskSettings
    rig: RigSettings
    operator: OperatorSettings
    record: RecordSettings
    vision: VisionSettings
    classifier: ClassifierSettings
    agent: AgentSettings
    link: LinkSettings
    min_free_mb: NonNegative = 200.0
    console: ConsoleSettings = ConsoleSettings()
    init: str | None = None
    reuse: tuple[str, ...] | None = None
    imported: ImportedSettings = field(default_factory=ImportedSettings)
    guide: GuideSettings = GuideSettings()
    wandb: WandbSettings = field(default_factory=WandbSettings)
    code: tuple[str, ...] | None = None
    given_corners: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for (key, spring), arm in itertools.product(self.rig.springs().items(), self.task.arms):
            push_n = min(spring.push_n, spring.stiffness_n_m * arm.limits.leash_m)
            if push_n >= arm.limits.force_n:
                raise InputError(
                    f"{key} pushes with {push_n:g} N (stiffness_n_m times error_clip_m, or times "
                    f"a shorter leash), so any contact would trip {arm.key}.limits.force_n "
                    f"({arm.limits.force_n:g} N). Lower the first or raise the second."
                )
        if self.reuse and self.agent.method != "rlpd":
            raise InputError(f"reuse= is for RL, and agent.method is {self.agent.method}.")
        if self.classifier.condition:
            self.task.require_readable("classifier.condition", self.classifier.condition)
        if not (self.rig.impedance.rate_hz / self.task.control_hz).is_integer():
            raise InputError("rig.impedance.rate_hz must be a multiple of task.control_hz.")
        if self.rig.bridge and self.rig.bridge.watchdog_s < 1.5 * self.task.period_s:
            raise InputError(
                "rig.bridge.watchdog_s must be at least one and a half control periods "
                f"({1.5 * self.task.period_s:g} s), or the arm would hold at every step."
            )
        if self.classifier.confirm_frames > self.record.hold_frames:
            raise InputError(
                f"classifier.confirm_frames ({self.classifier.confirm_frames}) cannot exceed "
                f"record.hold_frames ({self.record.hold_frames}): no demonstration would pass."
            )

    @property
    def realtime(self) -> bool:
        """A person, or an arm outside this process, lives by the wall clock, whatever the pace."""
        return bool(self.pace == "realtime" or self.rig.cell or self.operator.person)

    @property
    def has_console(self) -> bool:
        return self.console.serve or self.operator.person is not None

    @property
    def budget_steps(self) -> int:
        if self.agent.method == "bc":  # It never practises.
            return 0
        if self.steps is not None:
            return self.steps
        return round(self.robot_minutes * 60 * self.task.control_hz)
