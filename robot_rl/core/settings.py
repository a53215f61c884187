"""Every config key, typed and bounded. Values and their meaning are in configs/."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.core.quantities import (
    Count,
    NonNegative,
    Point,
    Positive,
    PositiveCount,
    Range,
    Reach,
    Share,
    Spread,
    Turn,
)
from robot_rl.core.rig_settings import RigSettings


@dataclass(frozen=True)
class ResetSettings:
    position_m: Point
    quaternion_xyzw: tuple[float, float, float, float]
    spread_m: tuple[Spread, Spread, Spread]
    retract_m: Reach
    speed_m_s: Annotated[float, Range(0, 1, low_allowed=False)]
    speed_rad_s: Annotated[float, Range(0, 3, low_allowed=False)]
    tolerance_m: Reach
    tolerance_rad: Turn
    timeout_s: Positive

    def __post_init__(self) -> None:
        if abs(math.hypot(*self.quaternion_xyzw) - 1) > 1e-2:
            raise InputError("task.reset.quaternion_xyzw must have length 1.")


@dataclass(frozen=True)
class LimitSettings:
    low_m: Point
    high_m: Point
    rotation_rad: tuple[Turn, Turn, Turn]
    leash_m: Reach
    leash_rad: Turn
    force_n: Positive


@dataclass(frozen=True)
class SceneSettings:
    name: Literal["peg_insert"]
    spread_m: Spread
    spread_rad: Annotated[float, Range(0, 0.75)]


@dataclass(frozen=True)
class TaskSettings:
    name: str
    control_hz: Annotated[float, Range(1, 100)]
    max_steps: PositiveCount
    step_m: Reach
    step_rad: Turn
    cameras: tuple[str, ...]
    image_size_px: Annotated[int, Range(32, 512)]
    reset: ResetSettings
    limits: LimitSettings
    scene: SceneSettings

    def __post_init__(self) -> None:
        if len(set(self.cameras)) != len(self.cameras):
            raise InputError("task.cameras names a camera twice.")
        reset, limits = self.reset, self.limits
        for axis, centre, spread, low, high in zip(
            "xyz", reset.position_m, reset.spread_m, limits.low_m, limits.high_m, strict=True
        ):
            if not low <= centre - spread <= centre + spread <= high:
                raise InputError(
                    f"task.reset starts at {axis} = {centre} ± {spread} m, outside task.limits "
                    f"({low} to {high} m). Move the start or widen the limits."
                )

    @property
    def period_s(self) -> float:
        return 1 / self.control_hz

    @property
    def action_scale(self) -> tuple[float, ...]:
        return (self.step_m,) * 3 + (self.step_rad,) * 3

    def robot_minutes(self, steps: int) -> float:
        return steps / self.control_hz / 60


@dataclass(frozen=True)
class ScriptedSettings:
    noise: Share
    reaction_s: Annotated[float, Range(0, 2)]
    patience_s: Positive
    max_takeover_s: Positive


@dataclass(frozen=True)
class OperatorSettings:
    name: Literal["scripted", "none"]
    scripted: ScriptedSettings | None = None

    def __post_init__(self) -> None:
        if (self.name == "scripted") != (self.scripted is not None):
            raise InputError("choose the operator with operator=scripted or operator=none.")


@dataclass(frozen=True)
class RecordSettings:
    hold_frames: PositiveCount
    near_misses_per_success: Annotated[float, Range(0, 5)]


@dataclass(frozen=True)
class VisionSettings:
    weights: str | None
    channels: Annotated[int, Range(1, 128)]
    augmented_copies: Annotated[int, Range(0, 20)]


@dataclass(frozen=True)
class Condition:
    """A bound on the arm's own state, which must hold for a frame to count as a success."""

    field: Literal["tool_position_m", "position_m", "rotation_rad", "force_n", "torque_nm"]
    axis: Literal["x", "y", "z"]
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if self.low is None and self.high is None:
            raise InputError("classifier.condition needs low, high or both.")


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


@dataclass(frozen=True)
class AgentSettings:
    name: str
    hidden_sizes: tuple[PositiveCount, ...]
    critics: PositiveCount
    target_critics: PositiveCount
    updates_per_step: PositiveCount
    batch_size: Annotated[int, Range(2)]
    replay_steps: PositiveCount
    discount: Share
    n_step: PositiveCount
    learning_rate: Positive
    target_rate: Share
    initial_temperature: Positive
    target_entropy: float
    imitation_weight: NonNegative
    guidance_weight: NonNegative
    use_cameras: bool
    keypoints: KeypointSettings

    def __post_init__(self) -> None:
        if self.target_critics > self.critics:
            raise InputError(
                f"agent.target_critics ({self.target_critics}) cannot exceed agent.critics "
                f"({self.critics})."
            )


@dataclass(frozen=True)
class LinkSettings:
    address: str | None
    timeout_s: Positive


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

    def __post_init__(self) -> None:
        for key, spring in self.rig.springs().items():
            if spring.push_n >= self.task.limits.force_n:
                raise InputError(
                    f"{key} pushes with {spring.push_n:g} N (stiffness_n_m times error_clip_m), "
                    "so any contact would trip task.limits.force_n "
                    f"({self.task.limits.force_n:g} N). Lower the first or raise the second."
                )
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
        """An arm behind a bridge cannot wait for the learner, whatever the pace."""
        return self.pace == "realtime" or self.rig.bridge is not None

    @property
    def budget_steps(self) -> int:
        if self.steps is not None:
            return self.steps
        return round(self.robot_minutes * 60 * self.task.control_hz)
