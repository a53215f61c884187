"""The top-level keys of a robot's run. Their defaults and meaning are in configs/config.yaml."""

import itertools
from dataclasses import dataclass, field
from typing import Annotated, Literal

from robot_rl.core.episode import is_actor_name
from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t
from robot_rl.settings.schema.agent import AgentSettings
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.exchange import ImportedSettings, WandbSettings
from robot_rl.settings.schema.lerobot import LeaderSettings
from robot_rl.settings.schema.reward import Condition
from robot_rl.settings.schema.rig import KeysFolder, RigSettings
from robot_rl.settings.schema.task import TaskSettings

_ActorName = Annotated[
    t.Text, t.rule(is_actor_name, "must be up to 64 letters, digits, '.', '-' or '_'.")
]


@dataclass(frozen=True)
@t.defaults_from("operator/scripted.yaml", "scripted")
class ScriptedSettings:
    noise: t.Fraction
    reaction_s: Annotated[float, t.Range(0, 2)]
    patience_s: t.Positive
    max_takeover_s: t.Positive
    sloppy: t.Flag = t.DEFAULT
    wrong_verdicts: t.Fraction = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("operator/keyboard.yaml", "person")
class TeleopSettings:
    speed: t.Fraction
    turn: t.Fraction
    fine: t.Fraction
    dead_zone: Annotated[float, t.Range(0, 0.45)]
    heading_rad: t.Angle
    hand_back_s: Annotated[float, t.Range(0, 5)]
    expiry_s: t.Seconds
    lost_s: t.Seconds
    device: t.Text | None = None
    second_base_rad: t.Angle = t.DEFAULT


@dataclass(frozen=True)
class OperatorSettings:
    name: Literal["scripted", "none", "keyboard", "gamepad", "spacemouse", "leader"]
    scripted: ScriptedSettings | None = None
    person: TeleopSettings | None = None
    leader: LeaderSettings | None = None

    def __post_init__(self) -> None:
        wanted = (
            self.name == "scripted",
            self.name not in ("scripted", "none"),
            self.name == "leader",
        )
        if wanted != tuple(each is not None for each in (self.scripted, self.person, self.leader)):
            raise InputError("choose the operator by its name, as in operator=keyboard.")


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "record")
class RecordSettings:
    hold_frames: t.PositiveCount
    near_misses_per_success: Annotated[float, t.Range(0, 5)]
    settled_m: t.Spread = t.DEFAULT
    check: t.Flag = t.DEFAULT


@dataclass(frozen=True)
class VisionSettings:
    weights: Annotated[t.Text | None, "a local copy of the pretrained backbone (downloaded)"]
    channels: Annotated[int, t.Range(1, 128)]
    augmented_copies: Annotated[int, t.Range(0, 20)]
    trunk: Plugin | None = None


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "guide")
class GuideSettings:
    policy: Plugin | None = None
    first_steps: t.Count = t.DEFAULT
    share: t.Fraction = t.DEFAULT
    fade_minutes: t.Positive = t.DEFAULT


@dataclass(frozen=True)
class ClassifierSettings:
    updates: t.PositiveCount
    confirm_frames: Annotated[t.PositiveCount, "frames in a row that a success needs"]
    condition: Annotated[Condition | None, "such as '{field:tool_position_m,axis:z,high:0.06}'"]


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "verdicts")
class VerdictSettings:
    first: t.Count = t.DEFAULT
    random_fraction: t.Fraction = t.DEFAULT
    max_count: Annotated[t.Count, "the most verdicts that a run asks for"] = t.DEFAULT
    retrain: t.Flag = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "link")
class LinkSettings:
    address: Annotated[t.Text | None, "tcp://HOST:PORT (on loopback, derived from the run's path)"]
    timeout_s: t.Positive
    keys: KeysFolder = None
    actor_name: Annotated[_ActorName | None, "the robot's name in metrics (the host name)"] = None
    restarts: Annotated[t.Count, "how often a crashed actor or learner is restarted"] = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "console")
class ConsoleSettings:
    serve: t.Flag = t.DEFAULT
    host: Annotated[t.Text, "the address to listen on"] = t.DEFAULT
    port: Annotated[int, t.Range(0, 65535), "0 takes a free port"] = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("config.yaml")
class Settings:
    seed: Annotated[t.Seed, "seeds the scenes, exploration and initial weights"]
    pace: Annotated[Literal["fast", "realtime"], "fast or realtime; a real arm forces realtime"]
    robot_minutes: Annotated[t.NonNegative, "the total of online training at which to stop"]
    steps: Annotated[t.Count | None, "the same budget in control steps"]
    task: Annotated[TaskSettings, "what to learn; a file from teach, or one of"]
    rig: Annotated[RigSettings, "the arm and its controller; a file, or one of"]
    operator: Annotated[OperatorSettings, "who demonstrates and intervenes"]
    record: RecordSettings
    vision: VisionSettings
    classifier: ClassifierSettings
    agent: Annotated[AgentSettings, "the learning algorithm"]
    link: LinkSettings
    min_free_mb: t.NonNegative = t.DEFAULT
    console: Annotated[ConsoleSettings, "true serves it without a person too"] = ConsoleSettings()
    init: Annotated[t.Text | None, "an earlier run, whose weights to start from"] = None
    reuse: Annotated[t.Items[t.Text] | None, "[RUN,...]: earlier runs to learn from too"] = None
    imported: ImportedSettings = field(default_factory=ImportedSettings)
    verdicts: VerdictSettings = VerdictSettings()
    base: BaseSettings = field(default_factory=BaseSettings)
    guide: GuideSettings = GuideSettings()
    wandb: WandbSettings = field(default_factory=WandbSettings)
    code: t.Items[t.Text] | None = None
    given_corners: t.Items[t.Text] | None = None

    def __post_init__(self) -> None:
        for (key, spring), arm in itertools.product(self.rig.springs().items(), self.task.arms):
            push_n = min(spring.push_n, spring.stiffness_n_m * arm.limits.leash_m)
            if push_n >= arm.limits.force_n:
                raise InputError(
                    f"{key} pushes with {push_n:g} N (stiffness_n_m times error_clip_m, or times "
                    f"a shorter leash), so any contact would trip {arm.key}.limits.force_n "
                    f"({arm.limits.force_n:g} N). Lower the first or raise the second."
                )
        if self.reuse and self.agent.is_cloning:
            raise InputError(f"reuse= is for RL, and agent.method is {self.agent.method}.")
        corrects = self.agent.vision == "cloned" and self.agent.method != "rlpd"
        if self.base.is_given and (self.agent.custom or not corrects):
            raise InputError(
                "a base policy is corrected by agent=residual or hg_dagger, with no agent.custom."
            )
        if self.base.actions == "joints" and not (self.base.path and self.rig.lerobot):
            raise InputError("base.actions=joints needs a LeRobot checkpoint, and rig=lerobot.")
        if self.classifier.condition:
            self.task.require_readable("classifier.condition", self.classifier.condition)
        if (
            self.rig.springs()
            and not (self.rig.impedance.rate_hz / self.task.control_hz).is_integer()
        ):
            raise InputError("rig.impedance.rate_hz must be a multiple of task.control_hz.")
        if self.rig.bridge and self.rig.bridge.watchdog_s < 1.5 * self.task.period_s:
            raise InputError(
                "rig.bridge.watchdog_s must be at least one and a half control periods "
                f"({1.5 * self.task.period_s:g} s), or the arm would hold at every step."
            )
        if self.rig.franka and self.rig.franka.watchdog_s < 1.5 * self.task.period_s:
            raise InputError(
                "rig.franka.watchdog_s must be at least one and a half control periods."
            )
        if self.operator.leader and not self.rig.lerobot:
            raise InputError("operator=leader needs rig=lerobot or so101_twin.")
        if self.classifier.confirm_frames > self.record.hold_frames:
            raise InputError(
                f"classifier.confirm_frames ({self.classifier.confirm_frames}) cannot exceed "
                f"record.hold_frames ({self.record.hold_frames}): no demonstration would pass."
            )

    @property
    def realtime(self) -> bool:
        """Whether to follow the wall clock. A person or an external arm always requires it."""
        return bool(self.pace == "realtime" or not self.rig.is_in_process or self.operator.person)

    @property
    def checks_demos(self) -> bool:
        return self.record.check and self.agent.vision == "cloned"

    @property
    def trials_ended_by(self) -> Literal["classifier"] | None:
        """For `demo` and benchmarks: in the simulator, trials end as they would on a robot."""
        return "classifier" if self.task.reward.classifier and not self.rig.real else None

    @property
    def has_console(self) -> bool:
        return self.console.serve or self.operator.person is not None

    @property
    def budget_steps(self) -> int:
        if self.agent.method == "bc":  # Behaviour cloning has no online training.
            return 0
        if self.steps is not None:
            return self.steps
        return round(self.robot_minutes * 60 * self.task.control_hz)
