"""The types of config keys, and the link from a key to its default in configs/."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool
from pydantic_core import CoreSchema, PydanticCustomError, PydanticKnownError, core_schema

from robot_rl.core.errors import InputError
from robot_rl.settings.trees import Digits, Tree, value_at

T = TypeVar("T")
CONFIGS = Path(__file__).parents[2] / "configs"
# Marks a key that may be left out, as in a stored run that is older than the key.
DEFAULT: Any = object()


@dataclass(frozen=True)
class Range:
    """The bounds of a number. It also refuses booleans, NaN and infinity."""

    low: float = -math.inf
    high: float = math.inf
    low_allowed: bool = True

    def __get_pydantic_core_schema__(self, kind: type, schema_of: Callable) -> CoreSchema:
        def check(value: Any, parse: Callable[[Any], float]) -> float:
            with contextlib.suppress(ValueError):  # A number may be in quotes.
                value = float(value) if isinstance(value, str) else value
            number = parse(value)
            if isinstance(value, bool) or not abs(number) < 1e300:
                raise PydanticKnownError("float_type")
            if not self.low <= number <= self.high or (number == self.low and not self.low_allowed):
                raise PydanticCustomError("range", "", {"bounds": self, "number": number})
            return number

        return core_schema.no_info_wrap_validator_function(check, schema_of(kind))


def rule(holds: Callable[[Any], object], complaint: str) -> AfterValidator:
    """A check of one key. The message is the key, then `complaint` with the value in its {}."""

    def check(value: Any) -> Any:
        if not holds(value):
            raise ValueError(complaint.format(value))
        return value

    return AfterValidator(check)


def _unit(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if abs((length := math.hypot(*quaternion)) - 1) > 1e-2:
        raise ValueError(f"must have length 1, not {length:.3g}.")
    return quaternion


Flag = StrictBool
# A serial number without quotes is text, exactly as it was written.
Text = Annotated[str, BeforeValidator(lambda v: v.text if isinstance(v, Digits) else v)]
Items = Annotated[tuple[T, ...], Field(min_length=1)]
ByName = dict[Annotated[str, BeforeValidator(str)], T]
Number = Annotated[float, Range()]
Count = Annotated[int, Range(0)]
PositiveCount = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, low_allowed=False)]
Fraction = Annotated[float, Range(0, 1)]
Seed = Annotated[int, Range(0, 2**32 - 1)]
# The upper bounds catch values given in millimetres or degrees.
Coordinate = Annotated[float, Range(-2, 2)]
Reach = Annotated[float, Range(0, 0.2, low_allowed=False)]
Spread = Annotated[float, Range(0, 0.2)]
Turn = Annotated[float, Range(0, 1.4, low_allowed=False)]
Angle = Annotated[float, Range(-2 * math.pi, 2 * math.pi)]
Speed = Annotated[float, Range(0, 1, low_allowed=False)]
TurningSpeed = Annotated[float, Range(0, 3, low_allowed=False)]
Seconds = Annotated[float, Range(0, 60, low_allowed=False)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Quaternion = Annotated[tuple[Number, Number, Number, Number], AfterValidator(_unit)]
Crop = tuple[Fraction, Fraction, Fraction, Fraction]


def bare(kind: Any) -> Any:
    """A type without its annotations and its `| None`."""
    while get_origin(kind) is Annotated or type(None) in get_args(kind):
        kind = get_args(kind)[0]
    return kind


def defaults_from(file: str, section: str = "") -> Callable[[type[T]], type[T]]:
    """A class decorator that replaces each `DEFAULT` with its value in a file of configs/."""

    def fill(cls: type[T]) -> type[T]:
        values = value_at(packaged_file(file), section) if section else packaged_file(file)
        for name, kind in cls.__annotations__.items():
            if getattr(cls, name, None) is DEFAULT:
                setattr(cls, name, float(values[name]) if bare(kind) is float else values[name])
        return cls

    return fill


@functools.cache
def packaged_file(file: str) -> Tree:
    return yaml.load((CONFIGS / file).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def require_box(key: str, low_m: Point, high_m: Point) -> None:
    if not all(low < high for low, high in zip(low_m, high_m, strict=True)):
        raise InputError(f"{key}: the low corner must be below the high one on every axis.")
