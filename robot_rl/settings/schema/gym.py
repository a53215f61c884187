"""The keys of a run with `task=gym`. Values and their meaning are in configs/gym/."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Arguments, Plugin
from robot_rl.settings.schema import types as t
from robot_rl.settings.schema.agent import SacSettings
from robot_rl.settings.schema.exchange import ImportedSettings, WandbSettings
from robot_rl.settings.schema.root import Settings

GYM = "gym"
AUTO = "auto"  # The name of the agent, until `train` has chosen one.


@dataclass(frozen=True)
class GymTaskSettings:
    name: Literal["gym"]
    id: Annotated[
        t.Text | None, "with task=gym, the environment; its agents are residual, sac and redq"
    ]
    kwargs: Arguments
    max_steps: t.PositiveCount | None
    image_size_px: Annotated[int, t.Range(32, 512)]

    def __post_init__(self) -> None:
        if not self.id:
            raise InputError("task=gym needs an environment, as in task.id=Pendulum-v1.")


@dataclass(frozen=True)
class GymVisionSettings:
    weights: t.Text | None
    channels: Annotated[int, t.Range(1, 128)]
    trunk: Plugin | None


@dataclass(frozen=True)
@t.defaults_from("gym/agent/sac.yaml")
class GymAgentSettings(SacSettings):
    entropy_backup: t.Flag
    actor_follows: Literal["mean", "least"]
    entropy_per_action: t.Number
    random_steps: t.Count
    method: Literal["sac", "residual"] = t.DEFAULT
    n_step: t.PositiveCount = t.DEFAULT
    pretrain_updates: t.Count = t.DEFAULT


@dataclass(frozen=True)
class GymSettings:
    seed: t.Seed
    steps: t.Count
    task: GymTaskSettings
    agent: GymAgentSettings
    vision: GymVisionSettings
    min_free_mb: t.NonNegative
    imported: ImportedSettings = field(default_factory=ImportedSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)
    code: t.Items[t.Text] | None = None


AnySettings = Settings | GymSettings
