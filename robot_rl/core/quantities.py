"""Numbers with bounds, for the types of config keys."""

import math
from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    low_allowed: bool = True


Count = Annotated[int, Range(0)]
PositiveCount = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, low_allowed=False)]
Share = Annotated[float, Range(0, 1)]
# The upper bounds catch millimetres and degrees.
Coordinate = Annotated[float, Range(-2, 2)]
Reach = Annotated[float, Range(0, 0.2, low_allowed=False)]
Spread = Annotated[float, Range(0, 0.2)]
Turn = Annotated[float, Range(0, 1.4, low_allowed=False)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Quaternion = tuple[float, float, float, float]
Crop = tuple[Share, Share, Share, Share]  # Left, top, width and height, as shares of the frame.
