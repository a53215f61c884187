"""The keys of a run with `task=gym`. Values and their meaning are in configs/gym/."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Arguments, Plugin
from robot_rl.settings.schema.exchange import ImportedSettings, WandbSettings
from robot_rl.settings.schema.root import AgentSettings, KeypointSettings, Settings
from robot_rl.settings.schema.types import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    PositiveCount,
    Range,
)

GYM = "gym"


@dataclass(frozen=True)
class GymTaskSettings:
    name: Literal["gym"]
    id: str | None
    kwargs: Arguments
    max_steps: PositiveCount | None
    image_size_px: Annotated[int, Range(32, 512)]

    def __post_init__(self) -> None:
        if not self.id:
            raise InputError("task=gym needs an environment, as in task.id=Pendulum-v1.")


@dataclass(frozen=True)
class GymVisionSettings:
    weights: str | None
    channels: Annotated[int, Range(1, 128)]
    trunk: Plugin | None


@dataclass(frozen=True)
class GymAgentSettings:
    name: str
    hidden_sizes: tuple[PositiveCount, ...]
    critics: PositiveCount
    target_critics: PositiveCount
    updates_per_step: PositiveCount
    batch_size: Annotated[int, Range(2)]
    replay_steps: PositiveCount
    discount: Fraction
    learning_rate: Positive
    target_rate: Fraction
    initial_temperature: Positive
    entropy_backup: bool
    actor_follows: Literal["mean", "least"]
    imitation_weight: NonNegative
    entropy_per_action: float
    random_steps: Count

    def __post_init__(self) -> None:
        self.for_updates()  # It has checks of its own.

    def for_updates(self) -> AgentSettings:
        """The robot's agent, with all that is made for an arm switched off."""
        shared = dict(vars(self))
        del shared["random_steps"]
        return AgentSettings(
            target_entropy=MOTION_SIZE * shared.pop("entropy_per_action"),
            n_step=1,
            guidance_weight=0,
            use_cameras=False,
            keypoints=KeypointSettings(1, 1, 0, 1, 0.01),
            **shared,
        )


@dataclass(frozen=True)
class GymSettings:
    seed: Annotated[int, Range(0, 2**32 - 1)]
    steps: Count
    task: GymTaskSettings
    agent: GymAgentSettings
    vision: GymVisionSettings
    min_free_mb: NonNegative
    imported: ImportedSettings = field(default_factory=ImportedSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)
    code: tuple[str, ...] | None = None


AnySettings = Settings | GymSettings
