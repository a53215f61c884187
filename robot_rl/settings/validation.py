"""Checks plain values against the schema with pydantic, and words its errors for the user."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from robot_rl.core.errors import InputError, unknown
from robot_rl.settings.plugins import TARGET, Arguments, Plugin
from robot_rl.settings.schema.types import Range, bare

DECIMAL_COMMA = "Write decimals with a point, not a comma"
_UNKNOWN_KEY = ("unexpected_keyword_argument", "invalid_key")
_EXPECTED = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    tuple: "a list with something in it",
    dict: "a section of names and values",
    Arguments: "a section, such as {name: value}",
    Plugin: f"a section, such as {{{TARGET}: module.Class}}",
}
# The ends of keys, the factor from the unit that is often used by mistake, and the hint.
_UNIT_HINTS = (
    (("_m", "_m_s"), 1e-3, " It is in metres, not millimetres."),
    (("_rad", "_rad_s"), math.pi / 180, " It is in radians, not degrees."),
)
_adapter = functools.cache(TypeAdapter)


def validated(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as an instance of `kind`. An error names the faulty key, under `key`."""
    try:
        return _adapter(kind).validate_python(value, extra="forbid")
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, so it is reported first.
        error = min(failure.errors(), key=lambda error: error["type"] not in _UNKNOWN_KEY)
        raise _explained(error, kind, key) from None


def keys(kind: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key under a type, sections included, with its own type.

    NAME stands for a name that the user chooses, and ARGUMENT for a plugin's argument.
    """
    inner = _fields(kind := bare(kind))
    if get_origin(kind) is dict:
        inner = {"NAME": get_args(kind)[1]}
    elif kind in (Arguments, Plugin):
        inner = {"ARGUMENT": Any}
    for name, inner_kind in inner.items():
        yield (inner_key := f"{key}.{name}".lstrip(".")), inner_kind
        yield from keys(inner_kind, inner_key)


def _fields(kind: Any) -> dict[str, Any]:
    is_section = dataclasses.is_dataclass(kind)
    return {field.name: field.type for field in dataclasses.fields(kind)} if is_section else {}


def _located(kind: Any, key: str, path: tuple) -> tuple[Any, str]:
    """The type and the dotted key at the end of one of pydantic's paths."""
    for step in path:
        arguments = get_args(kind := bare(kind))
        if get_origin(kind) is tuple:
            kind, key = arguments[0 if ... in arguments else step], f"{key}[{step}]"
        else:
            kind, key = arguments[1] if arguments else _fields(kind).get(step), f"{key}.{step}"
    return bare(kind), key.lstrip(".")


def _explained(error: Any, root: Any, root_key: str) -> InputError:
    problem, value = error["type"], error["input"]
    kind, key = _located(root, root_key, error["loc"])
    parent = _located(root, root_key, error["loc"][:-1])
    if problem in _UNKNOWN_KEY:
        return unknown("key", key, dict(keys(*parent)), listed=False)
    if problem == "literal_error":
        return unknown(key, str(value), get_args(kind))
    if problem == "range":
        return _out_of_range(key, **error["ctx"])
    if problem == "value_error":  # From a check of one key, which words its own complaint.
        return InputError(f"{key} {error['ctx']['error']}")
    if problem == "target":
        return InputError(f"{key}.{TARGET} must name a class, as module.Class.")
    if problem == "missing" and isinstance(error["loc"][-1], str):
        return InputError(f"{key} is missing.")
    if problem in ("missing", "too_long"):  # A list of the wrong length.
        kind, key = parent if problem == "missing" else (kind, key)
        length = len(get_args(kind))
        hint = f" {DECIMAL_COMMA}." if length < len(value) <= 2 * length else ""
        return InputError(f"{key} must hold {length} values, not {len(value)}.{hint}")
    section = f"a section with keys {', '.join(_fields(kind))}"
    expected = _EXPECTED.get(get_origin(kind) or kind, section)
    has_comma = kind in (int, float) and re.fullmatch(r"[-+]?\d*,\d+", str(value))
    hint = f" {DECIMAL_COMMA}." if has_comma else ""
    return InputError(f"{key} must be {expected}, not {value!r}.{hint}")


def _out_of_range(key: str, bounds: Range, number: float) -> InputError:
    message = f"{key} must be {'at least' if bounds.low_allowed else 'above'} {bounds.low:.10g}"
    if bounds.high < math.inf:
        message += f" and at most {bounds.high:.10g}"
    message += f", not {number}."
    for endings, factor, hint in _UNIT_HINTS:
        is_too_large = key.partition("[")[0].endswith(endings) and abs(number) > bounds.high
        if is_too_large and bounds.low <= number * factor <= bounds.high:
            message += hint
    return InputError(message)
