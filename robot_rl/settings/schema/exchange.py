"""The keys under `imported` and `wandb`. Their meaning is in configs/config.yaml."""

import re
from dataclasses import dataclass, field
from typing import Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.schema.types import Count

ZEROS = "zeros"
_NUMBER = r"-?\d*\.?\d+(e-?\d+)?"
FIELD_RULE = re.compile(
    r"\s*(?P<name>[^\[*]+?)\s*(\[(?P<start>\d+)(:(?P<stop>\d+))?\])?"
    rf"\s*(\*\s*(?P<factor>{_NUMBER}|\[\s*{_NUMBER}(\s*,\s*{_NUMBER})*\s*\]))?\s*"
)


@dataclass(frozen=True)
class ImportedSettings:
    """How imported episodes are read as the task's."""

    cameras: dict[str, str] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    action_columns: tuple[Count | None, ...] | None = None
    action_scale: tuple[float, ...] | None = None
    action_offset: tuple[float, ...] | None = None
    check_actions: bool = True

    def __post_init__(self) -> None:
        for name, rule in self.fields.items():
            if not FIELD_RULE.fullmatch(rule):
                raise InputError(
                    f"imported.fields.{name} is '{rule}'. Write a field's name, perhaps as in "
                    f"'state[3:6] * 0.001', or {ZEROS}."
                )


@dataclass(frozen=True)
class WandbSettings:
    project: str | None = None
    entity: str | None = None
    mode: Literal["online", "offline"] | None = None
