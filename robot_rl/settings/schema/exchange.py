"""The keys under `imported` and `wandb`. Their meaning is in configs/config.yaml."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator

from robot_rl.settings.schema import types as t

ZEROS = "zeros"
_NUMBER = r"-?\d*\.?\d+(e-?\d+)?"
FIELD_RULE = re.compile(
    r"\s*(?P<name>[^\[*]+?)\s*(\[(?P<start>\d+)(:(?P<stop>\d+))?\])?"
    rf"\s*(\*\s*(?P<factor>{_NUMBER}|\[\s*{_NUMBER}(\s*,\s*{_NUMBER})*\s*\]))?\s*"
)
_ADVICE = f"Write a field's name, a rule such as 'state[3:6] * 0.001', or {ZEROS}."
_FieldRule = Annotated[t.Text, t.rule(FIELD_RULE.fullmatch, f"is '{{}}'. {_ADVICE}")]
# A number for each element of the action, or one number for all of them.
_OneOrEach = Annotated[
    t.Items[t.Number], BeforeValidator(lambda v: [v] if isinstance(v, int | float) else v)
]


@dataclass(frozen=True)
@t.defaults_from("config.yaml", "imported")
class ImportedSettings:
    """How imported episodes are mapped onto the task."""

    cameras: t.ByName[t.Text] = field(default_factory=dict)
    fields: t.ByName[_FieldRule] = field(default_factory=dict)
    action_columns: t.Items[t.Count | None] | None = None
    action_scale: _OneOrEach | None = None
    action_offset: _OneOrEach | None = None
    check_actions: t.Flag = t.DEFAULT


@dataclass(frozen=True)
class WandbSettings:
    project: Annotated[t.Text | None, "also log to Weights & Biases"] = None
    entity: t.Text | None = None
    mode: Literal["online", "offline"] | None = None
