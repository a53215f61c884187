"""The messages that a console page may send. Nothing else reaches the control loop."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from robot_rl.devices.bindings import BUTTONS, PAD_AXES, PAD_BUTTONS

_Text = Annotated[str, Field(max_length=100, pattern=r"^([^\p{C}\p{Z}]| )*$")]  # Printable.
_Keys = Annotated[list[Annotated[_Text, Field(max_length=32)]], Field(max_length=32)]
_Fractions = list[Annotated[float, Field(ge=0, le=1)]]
_Axes = list[Annotated[float, Field(ge=-1, le=1)]]
_Amount = Annotated[float, Field(ge=-1e9, le=1e9)]


class _Message(BaseModel, strict=True, extra="forbid", allow_inf_nan=False):
    pass


class _Gamepad(_Message):
    axes: _Axes = Field(min_length=PAD_AXES, max_length=PAD_AXES)
    buttons: _Fractions = Field(min_length=PAD_BUTTONS, max_length=PAD_BUTTONS)


class _Input(_Message):
    do: Literal["input"]
    held: _Keys
    pressed: _Keys  # Since the last message.
    pad: _Gamepad | None
    focused: bool
    seen: float = Field(ge=0, le=1e12)  # How many live views the page has received.


class _Button(_Message):
    do: Literal[*BUTTONS, "control", "preview", "save"]  # type: ignore[valid-type]


class _Capture(_Message):
    do: Literal["capture"]
    what: Literal["start", "waypoint", "corner"]


class _Undo(_Message):
    do: Literal["undo"]
    what: Literal["waypoint", "corner"]


class _Crop(_Message):
    do: Literal["crop"]
    camera: _Text
    box: _Fractions | None = Field(min_length=4, max_length=4)


class _SetName(_Message):
    do: Literal["set"]
    key: Literal["name"]
    value: _Text


class _SetNumber(_Message):
    do: Literal["set"]
    key: Literal["max_steps", "reset.retract_m", "limits.force_n"]
    value: _Amount


class _SetAxis(_Message):
    do: Literal["set"]
    key: Literal[
        "reset.position_m", "reset.spread_m", "limits.low_m", "limits.high_m", "limits.rotation_rad"
    ]
    index: int = Field(ge=0, le=2)
    value: _Amount


_ANY_MESSAGE: TypeAdapter = TypeAdapter(
    _Input | _Button | _Capture | _Undo | _Crop | _SetName | _SetNumber | _SetAxis
)


def parse(text: str | None) -> dict[str, Any] | None:
    """A page's message as a dict, or None if it is malformed."""
    try:
        _ANY_MESSAGE.validate_python(message := json.loads(text or ""))
    except (ValueError, RecursionError):
        return None
    return message
