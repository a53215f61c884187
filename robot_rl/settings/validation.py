"""From plain YAML values to the frozen dataclasses of `core.settings`."""

import contextlib
import dataclasses
import math
import re
import types
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from robot_rl.core.errors import InputError, unknown
from robot_rl.settings.plugins import TARGET, Arguments, Plugin
from robot_rl.settings.schema.types import Range
from robot_rl.settings.trees import Digits, plain
from robot_rl.settings.yaml_file import DECIMAL_COMMA

_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
_SLIPS = (
    (("_m", "_m_s"), 1e-3, "It is in metres, not millimetres."),
    (("_rad", "_rad_s"), math.pi / 180, "It is in radians, not degrees."),
)


def validated(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as a `kind`, or an error that names `key`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):  # Only ever `X | None` or `bool | float`.
        if type(value) in (bool, types.NoneType) and type(value) in arguments:
            return value
        return validated(next(kind for kind in arguments if kind is not bool), value, key)
    if origin is Annotated:
        return _within(arguments[1], validated(arguments[0], value, key), key)
    if origin is Literal:
        if value not in arguments:
            raise unknown(key, str(value), arguments)
        return value
    if origin is tuple:
        return _sequence(arguments, value, key)
    if origin is dict:
        if not isinstance(value, dict):
            raise InputError(f"{key} must be a section of names and values, not {value!r}.")
        return {str(name): validated(arguments[1], value[name], f"{key}.{name}") for name in value}
    if kind in (Arguments, Plugin):
        return _arguments(kind, value, key)
    if dataclasses.is_dataclass(kind):
        return _section(kind, value, key)
    return _scalar(kind, value, key)


def keys(kind: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key under a dataclass, sections included, with its type.

    A name that the user chooses, such as a camera's, is given as NAME, and anything that is
    handed on unchecked as ARGUMENT.
    """
    for field in dataclasses.fields(kind):
        key, inner_kind = prefix + field.name, field.type
        yield key, inner_kind
        if get_origin(inner_kind) is dict:
            key, inner_kind = f"{key}.NAME", get_args(inner_kind)[1]
            yield key, inner_kind
        for inner in (inner_kind, *get_args(inner_kind)):
            if inner in (Arguments, Plugin):
                yield f"{key}.ARGUMENT", Any
            if isinstance(inner, type) and dataclasses.is_dataclass(inner):
                yield from keys(inner, f"{key}.")


def _section(kind: Any, value: Any, key: str) -> Any:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    if not isinstance(value, dict):
        raise InputError(f"{key} must be a section with keys {', '.join(fields)}, not {value!r}.")
    prefix = f"{key}." if key else ""
    for name in value:
        if name not in fields:
            raise unknown("key", f"{prefix}{name}", dict(keys(kind, prefix)), listed=False)
    for name, field in fields.items():
        if name not in value and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{name} is missing.")
    return kind(
        **{name: validated(fields[name].type, value[name], prefix + name) for name in value}
    )


def _arguments(kind: type[Arguments], value: Any, key: str) -> Arguments:
    if not isinstance(value, dict):
        example = f"{TARGET}: module.Class" if kind is Plugin else "name: value"
        raise InputError(f"{key} must be a section, such as {{{example}}}, not {value!r}.")
    if kind is Plugin and not re.fullmatch(r"\w+(\.\w+)+", str(value.get(TARGET))):
        raise InputError(f"{key}.{TARGET} must name a class, as module.Class.")
    return kind(plain(value))


def _sequence(kinds: tuple[Any, ...], value: Any, key: str) -> tuple[Any, ...]:
    if kinds == (float, ...) and isinstance(value, int | float):  # One for all.
        value = [value]
    if not isinstance(value, list | tuple) or not value:
        raise InputError(f"{key} must be a list with something in it, not {value!r}.")
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(value)
    if len(value) != len(kinds):
        hint = f" {DECIMAL_COMMA}." * (len(kinds) < len(value) <= 2 * len(kinds))
        raise InputError(f"{key} must hold {len(kinds)} values, not {len(value)}.{hint}")
    return tuple(validated(kinds[i], item, f"{key}[{i}]") for i, item in enumerate(value))


def _scalar(kind: type, value: Any, key: str) -> Any:
    if isinstance(value, Digits):
        value = value.text if kind is str else int(value)
    if kind in (int, float) and isinstance(value, str):
        with contextlib.suppress(ValueError):  # A number in quotes.
            value = float(value)
    is_number = type(value) in (int, float) and abs(value) < 1e300  # NaN fails this too.
    if is_number and (kind is float or (kind is int and value == int(value))):
        return kind(value)
    if kind in (bool, str) and type(value) is kind:
        return value
    hint = f" {DECIMAL_COMMA}." if re.fullmatch(r"[-+]?\d*,\d+", str(value)) else ""
    raise InputError(f"{key} must be {_WORDS[kind]}, not {value!r}.{hint}")


def _within(bounds: Range, value: float, key: str) -> float:
    if bounds.low <= value <= bounds.high and (bounds.low_allowed or value > bounds.low):
        return value
    wanted = f"{'at least' if bounds.low_allowed else 'above'} {bounds.low:.10g}"
    if bounds.high < math.inf:
        wanted += f" and at most {bounds.high:.10g}"
    for ending, factor, hint in _SLIPS:
        is_meant = key.partition("[")[0].endswith(ending) and abs(value) > bounds.high
        if is_meant and bounds.low <= value * factor <= bounds.high:
            raise InputError(f"{key} must be {wanted}, not {value}. {hint}")
    raise InputError(f"{key} must be {wanted}, not {value}.")
