"""The keys under `task`: what to learn. Values and their meaning are in configs/task/."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np

from robot_rl.core.errors import InputError, unknown
from robot_rl.core.geometry import Pose
from robot_rl.core.quantities import (
    Coordinate,
    Crop,
    Point,
    Positive,
    PositiveCount,
    Range,
    Reach,
    Spread,
    Turn,
)
from robot_rl.core.rig_settings import CellLimits

Waypoint = tuple[Coordinate, Coordinate, Coordinate, float, float, float, float]  # xyz and xyzw.
_LEAST_CROP, _ROUNDING = 0.02, 1e-6


@dataclass(frozen=True)
class ResetSettings:
    position_m: Point
    quaternion_xyzw: tuple[float, float, float, float]
    spread_m: tuple[Spread, Spread, Spread]
    retract_m: Reach
    speed_m_s: Annotated[float, Range(0, 1, low_allowed=False)]
    speed_rad_s: Annotated[float, Range(0, 3, low_allowed=False)]
    tolerance_m: Reach
    tolerance_rad: Turn
    timeout_s: Positive
    waypoints: tuple[Waypoint, ...] | None = None

    def __post_init__(self) -> None:
        if abs(math.hypot(*self.quaternion_xyzw) - 1) > 1e-2:
            raise InputError("task.reset.quaternion_xyzw must have length 1.")
        for index, waypoint in enumerate(self.waypoints or ()):
            if abs(math.hypot(*waypoint[3:]) - 1) > 1e-2:
                raise InputError(
                    f"task.reset.waypoints[{index}] must end in a quaternion of length 1."
                )

    @property
    def start(self) -> Pose:
        return Pose.from_array(self.position_m + self.quaternion_xyzw)


@dataclass(frozen=True)
class LimitSettings:
    low_m: Point
    high_m: Point
    rotation_rad: tuple[Turn, Turn, Turn]
    leash_m: Reach
    leash_rad: Turn
    force_n: Positive

    def require_within(self, cell: CellLimits) -> None:
        for name in ("low_m", "high_m", "leash_m", "leash_rad", "force_n"):
            asked, most = getattr(self, name), getattr(cell, name)
            if not np.all((np.greater_equal if name == "low_m" else np.less_equal)(asked, most)):
                raise InputError(
                    f"task.limits.{name} is {asked}, beyond the bridge's rig.bridge.limits.{name} "
                    f"of {most}. Narrow the task's limits, or widen the cell's."
                )


@dataclass(frozen=True)
class SceneSettings:
    name: Literal["peg_insert"]
    spread_m: Spread
    spread_rad: Annotated[float, Range(0, 0.75)]


@dataclass(frozen=True)
class TaskSettings:
    name: str
    control_hz: Annotated[float, Range(1, 100)]
    max_steps: PositiveCount
    step_m: Reach
    step_rad: Turn
    cameras: tuple[str, ...]
    image_size_px: Annotated[int, Range(32, 512)]
    reset: ResetSettings
    limits: LimitSettings
    scene: SceneSettings
    crops: dict[str, Crop] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(set(self.cameras)) != len(self.cameras):
            raise InputError("task.cameras names a camera twice.")
        reset, limits = self.reset, self.limits
        for axis, centre, spread, low, high in zip(
            "xyz", reset.position_m, reset.spread_m, limits.low_m, limits.high_m, strict=True
        ):
            if not low <= centre - spread <= centre + spread <= high:
                raise InputError(
                    f"task.reset starts at {axis} = {centre} ± {spread} m, outside task.limits "
                    f"({low} to {high} m). Move the start or widen the limits."
                )
        self._check_waypoints()
        self._check_crops()

    @property
    def period_s(self) -> float:
        return 1 / self.control_hz

    @property
    def action_scale(self) -> tuple[float, ...]:
        return (self.step_m,) * 3 + (self.step_rad,) * 3

    def robot_minutes(self, steps: int) -> float:
        return steps / self.control_hz / 60

    def _check_waypoints(self) -> None:
        limits = self.limits
        for index, waypoint in enumerate(self.reset.waypoints or ()):
            key, pose = f"task.reset.waypoints[{index}]", Pose.from_array(waypoint)
            if np.any((pose.position_m < limits.low_m) | (pose.position_m > limits.high_m)):
                raise InputError(
                    f"{key} is at {waypoint[:3]} m, outside task.limits ({limits.low_m} to "
                    f"{limits.high_m} m). Move it or widen the limits."
                )
            if np.any(np.abs(self.reset.start.offset_to(pose)[3:]) > limits.rotation_rad):
                raise InputError(
                    f"{key} is turned further from the start than task.limits.rotation_rad "
                    "allows. Turn it back or widen the limits."
                )

    def _check_crops(self) -> None:
        for name, (left, top, width, height) in self.crops.items():
            if name not in self.cameras:
                raise unknown("camera under task.crops", name, self.cameras)
            if min(width, height) < _LEAST_CROP or max(left + width, top + height) > 1 + _ROUNDING:
                raise InputError(
                    f"task.crops.{name} (left, top, width, height, as shares of the frame) must "
                    f"lie within the frame, and be at least {_LEAST_CROP} wide and high."
                )
