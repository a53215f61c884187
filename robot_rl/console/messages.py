"""What a page may send. Nothing else gets as far as the control loop."""

import json
from collections.abc import Callable
from typing import Any

from robot_rl.devices.bindings import BUTTONS, PAD_AXES, PAD_BUTTONS

Check = Callable[[Any], bool]
_MAX_KEYS = 32


def _number(low: float, high: float) -> Check:
    return lambda value: type(value) in (int, float) and low <= value <= high  # NaN fails.


def _text(most: int) -> Check:
    return lambda value: type(value) is str and len(value) <= most and value.isprintable()


def _one_of(*choices: object) -> Check:
    return lambda value: any(type(value) is type(each) and value == each for each in choices)


def _list(item: Check, least: int, most: int) -> Check:
    return lambda value: (
        type(value) is list and least <= len(value) <= most and all(map(item, value))
    )


def _object(**fields: Check) -> Check:
    return lambda value: (
        type(value) is dict
        and value.keys() == fields.keys()
        and all(check(value[name]) for name, check in fields.items())
    )


def _either(*checks: Check) -> Check:
    return lambda value: any(check(value) for check in checks)


_NULL, _KEYS, _AMOUNT = _one_of(None), _list(_text(32), 0, _MAX_KEYS), _number(-1e9, 1e9)
_PAD = _object(
    axes=_list(_number(-1, 1), PAD_AXES, PAD_AXES),
    buttons=_list(_number(0, 1), PAD_BUTTONS, PAD_BUTTONS),
)
_POINTS = ("reset.position_m", "reset.spread_m", "limits.low_m", "limits.high_m")
_MESSAGE = _either(
    _object(
        do=_one_of("input"),
        held=_KEYS,
        pressed=_KEYS,  # Since the last message.
        pad=_either(_NULL, _PAD),
        focused=_one_of(True, False),
        seen=_number(0, 1e12),  # How many views it has had.
    ),
    _object(do=_one_of(*BUTTONS, "control", "preview", "save")),
    _object(do=_one_of("capture"), what=_one_of("start", "waypoint", "corner")),
    _object(do=_one_of("undo"), what=_one_of("waypoint", "corner")),
    _object(do=_one_of("crop"), camera=_text(100), box=_either(_NULL, _list(_number(0, 1), 4, 4))),
    _object(do=_one_of("set"), key=_one_of("name"), value=_text(100)),
    _object(
        do=_one_of("set"),
        key=_one_of("max_steps", "reset.retract_m", "limits.force_n"),
        value=_AMOUNT,
    ),
    _object(
        do=_one_of("set"),
        key=_one_of(*_POINTS, "limits.rotation_rad"),
        index=_one_of(0, 1, 2),
        value=_AMOUNT,
    ),
)


def parse(text: str | None) -> dict[str, Any] | None:
    """None if it is malformed."""
    try:
        message = json.loads(text or "")
    except (ValueError, RecursionError):
        return None
    return message if _MESSAGE(message) else None
