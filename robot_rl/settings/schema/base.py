"""The keys under `base`: a frozen policy of the user's. Their meaning is in configs/config.yaml."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "base")
class BaseSettings:
    path: Annotated[t.Text | None, "a policy to improve: an export or a LeRobot checkpoint"] = None
    custom: Plugin | None = None
    max_correction: Annotated[float, t.Range(0, 2), "as a fraction of a full action"] = t.DEFAULT
    timeout_s: t.Seconds = t.DEFAULT
    control_hz: t.Positive | None = None
    actions: Literal["steps", "joints"] = t.DEFAULT
    cameras: t.ByName[t.Text] = field(default_factory=dict)
    instruction: t.Text | None = None

    def __post_init__(self) -> None:
        if self.path and self.custom:
            raise InputError("give base.path or base.custom, not both.")

    @property
    def is_given(self) -> bool:
        return bool(self.path or self.custom)
