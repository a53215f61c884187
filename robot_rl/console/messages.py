"""The messages that a console page may send. Nothing else reaches the control loop."""

import json
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, create_model

from robot_rl.devices.bindings import BUTTONS, PAD_AXES, PAD_BUTTONS


def _object(**fields: Any) -> Any:
    """The type of a JSON object with exactly these fields."""
    return create_model("Object", __config__=ConfigDict(strict=True, extra="forbid"), **fields)


def _numbers(count: int, low: float) -> Any:
    number = Annotated[float, Field(ge=low, le=1)]
    return Annotated[list[number], Field(min_length=count, max_length=count)]


_Text = Annotated[str, Field(max_length=100, pattern=r"^([^\p{C}\p{Z}]| )*$")]  # Printable.
_Keys = Annotated[list[Annotated[_Text, Field(max_length=32)]], Field(max_length=32)]
_Amount = Annotated[float, Field(ge=-1e9, le=1e9)]  # NaN fails the bounds too.
_Axis = Annotated[int, Field(ge=0, le=2)]
_NumberKey = Literal["max_steps", "reset.retract_m", "limits.force_n"]
_VectorKey = Literal[
    "reset.position_m", "reset.spread_m", "limits.low_m", "limits.high_m", "limits.rotation_rad"
]
_MESSAGE: TypeAdapter = TypeAdapter(
    _object(
        do=Literal["input"],
        held=_Keys,
        pressed=_Keys,  # Since the last message.
        pad=_object(axes=_numbers(PAD_AXES, -1), buttons=_numbers(PAD_BUTTONS, 0)) | None,
        focused=bool,
        seen=Annotated[float, Field(ge=0, le=1e12)],  # How many live views the page has received.
    )
    | _object(do=Literal[(*BUTTONS, "control", "preview", "save")])
    | _object(do=Literal["capture"], what=Literal["start", "waypoint", "corner"])
    | _object(do=Literal["undo"], what=Literal["waypoint", "corner"])
    | _object(do=Literal["crop"], camera=_Text, box=_numbers(4, 0) | None)
    | _object(do=Literal["set"], key=Literal["name"], value=_Text)
    | _object(do=Literal["set"], key=_NumberKey, value=_Amount)
    | _object(do=Literal["set"], key=_VectorKey, index=_Axis, value=_Amount)
)


def parse(text: str | None) -> dict[str, Any] | None:
    """A page's message as a dict, or None if it is malformed."""
    try:
        _MESSAGE.validate_python(message := json.loads(text or ""))
    except (ValueError, RecursionError):
        return None
    return message
