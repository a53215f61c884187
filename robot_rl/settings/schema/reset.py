"""The keys under `task.reset`: how the scene is made ready. docs/tasks.md explains the steps."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from robot_rl.core.actions import ArmName
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Purpose
from robot_rl.settings.schema.reward import require_unit
from robot_rl.settings.schema.types import (
    Coordinate,
    Point,
    Positive,
    Quaternion,
    Range,
    Reach,
    Seconds,
    Spread,
    Turn,
)

Waypoint = tuple[Coordinate, Coordinate, Coordinate, float, float, float, float]  # xyz and xyzw.
Shift = Annotated[float, Range(-0.5, 0.5)]
Verb = Literal[
    "retract",
    "move",
    "move_by",
    "guarded_move",
    "random_offset",
    "start",
    "open",
    "close",
    "gains",
    "wait",
    "check",
    "ask",
]
# The keys that each step needs, and those that it may also have.
_KEYS: dict[Verb, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "retract": ((), ("arm",)),
    "move": (("to_m",), ("arm", "quaternion_xyzw")),
    "move_by": (("by_m",), ("arm",)),
    "guarded_move": (("by_m", "until_n"), ("arm",)),
    "random_offset": (("spread_m",), ("arm", "spread_rad")),
    "start": ((), ()),
    "open": ((), ("arm",)),
    "close": ((), ("arm",)),
    "gains": (("use",), ()),
    "wait": (("time_s",), ()),
    "check": (("expect",), ()),
    "ask": (("text",), ()),
}


@dataclass(frozen=True)
class ResetStep:
    is_sparse: ClassVar = True

    do: Verb
    arm: ArmName | None = None  # None is the first.
    if_holding: ArmName | None = None
    to_m: Point | None = None
    quaternion_xyzw: Quaternion | None = None
    by_m: tuple[Shift, Shift, Shift] | None = None
    until_n: Positive | None = None
    spread_m: tuple[Spread, Spread, Spread] | None = None
    spread_rad: Turn | None = None
    use: Purpose | None = None
    time_s: Seconds | None = None
    expect: Literal["success", "no_success"] | None = None
    text: str | None = None

    def check(self, key: str) -> None:
        needed, optional = _KEYS[self.do]
        allowed = (*needed, *optional, "if_holding")
        for name, value in vars(self).items():
            if value is None and name in needed:
                raise InputError(f"{key} ({self.do}) needs {name}.")
            if value is not None and name not in ("do", *allowed):
                raise InputError(
                    f"{key}.{name} is not for {self.do}: it takes {', '.join(allowed)}."
                )
        if self.quaternion_xyzw:
            require_unit(self.quaternion_xyzw, f"{key}.quaternion_xyzw")
        if self.by_m and math.hypot(*self.by_m) == 0:
            raise InputError(f"{key}.by_m goes nowhere.")


@dataclass(frozen=True)
class StartSettings:
    position_m: Point
    quaternion_xyzw: Quaternion
    spread_m: tuple[Spread, Spread, Spread]

    @property
    def start(self) -> Pose:
        return Pose.from_array(self.position_m + self.quaternion_xyzw)


@dataclass(frozen=True)
class ResetSettings(StartSettings):
    retract_m: Reach
    speed_m_s: Annotated[float, Range(0, 1, low_allowed=False)]
    speed_rad_s: Annotated[float, Range(0, 3, low_allowed=False)]
    tolerance_m: Reach
    tolerance_rad: Turn
    timeout_s: Positive
    waypoints: tuple[Waypoint, ...] | None = None
    script: tuple[ResetStep, ...] | None = None
    retries: Annotated[int, Range(0, 5)] = 1

    def __post_init__(self) -> None:
        for index, waypoint in enumerate(self.waypoints or ()):
            if abs(math.hypot(*waypoint[3:]) - 1) > 1e-2:
                raise InputError(
                    f"task.reset.waypoints[{index}] must end in a quaternion of length 1."
                )
        for index, step in enumerate(self.script or ()):
            step.check(f"task.reset.script[{index}]")
