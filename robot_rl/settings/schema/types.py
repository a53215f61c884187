"""Numbers with bounds, for the types of config keys."""

import math
from dataclasses import dataclass
from typing import Annotated

from robot_rl.core.errors import InputError


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    low_allowed: bool = True


Count = Annotated[int, Range(0)]
PositiveCount = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, low_allowed=False)]
Fraction = Annotated[float, Range(0, 1)]
# The upper bounds catch millimetres and degrees.
Coordinate = Annotated[float, Range(-2, 2)]
Reach = Annotated[float, Range(0, 0.2, low_allowed=False)]
Spread = Annotated[float, Range(0, 0.2)]
Turn = Annotated[float, Range(0, 1.4, low_allowed=False)]
Angle = Annotated[float, Range(-2 * math.pi, 2 * math.pi)]
Seconds = Annotated[float, Range(0, 60, low_allowed=False)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Quaternion = tuple[float, float, float, float]
Crop = tuple[Fraction, Fraction, Fraction, Fraction]


def require_box(key: str, low_m: Point, high_m: Point) -> None:
    if not all(low < high for low, high in zip(low_m, high_m, strict=True)):
        raise InputError(f"{key}: the low corner must be below the high one on every axis.")
