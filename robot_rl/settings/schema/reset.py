"""The keys under `task.reset`: how the scene is reset. docs/tasks.md explains the steps."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from robot_rl.core.actions import ArmName
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Purpose
from robot_rl.settings.schema import types as t

# The position, then the quaternion as x, y, z, w.
Waypoint = Annotated[
    tuple[t.Coordinate, t.Coordinate, t.Coordinate, t.Number, t.Number, t.Number, t.Number],
    t.rule(lambda p: abs(math.hypot(*p[3:]) - 1) <= 1e-2, "must end in a quaternion of length 1."),
]
Shift = Annotated[float, t.Range(-0.5, 0.5)]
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
    arm: ArmName | None = None  # None means the first arm.
    if_holding: ArmName | None = None
    to_m: t.Point | None = None
    quaternion_xyzw: t.Quaternion | None = None
    by_m: Annotated[tuple[Shift, Shift, Shift], t.rule(any, "must not be zero.")] | None = None
    until_n: t.Positive | None = None
    spread_m: tuple[t.Spread, t.Spread, t.Spread] | None = None
    spread_rad: t.Turn | None = None
    use: Purpose | None = None
    time_s: t.Seconds | None = None
    expect: Literal["success", "no_success"] | None = None
    text: t.Text | None = None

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


@dataclass(frozen=True)
class StartSettings:
    position_m: t.Point
    quaternion_xyzw: t.Quaternion
    spread_m: tuple[t.Spread, t.Spread, t.Spread]

    @property
    def start(self) -> Pose:
        return Pose.from_array(self.position_m + self.quaternion_xyzw)


@dataclass(frozen=True)
@t.defaults_from("task/peg_insert.yaml", "reset")
class ResetSettings(StartSettings):
    retract_m: t.Reach
    speed_m_s: t.Speed
    speed_rad_s: t.TurningSpeed
    tolerance_m: t.Reach
    tolerance_rad: t.Turn
    timeout_s: t.Positive
    waypoints: t.Items[Waypoint] | None = None
    script: t.Items[ResetStep] | None = None
    retries: Annotated[int, t.Range(0, 5)] = t.DEFAULT

    def __post_init__(self) -> None:
        for index, step in enumerate(self.script or ()):
            step.check(f"task.reset.script[{index}]")
