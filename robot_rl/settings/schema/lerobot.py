"""The keys under `rig.lerobot` and `operator.leader`. Their meaning is in configs/."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import Arguments
from robot_rl.settings.schema import types as t

PACKAGED_URDF, TWIN_TYPE = "so101", "so101_twin"


@dataclass(frozen=True)
class ServoGripperSettings:
    joint: t.Text
    open_position: t.Number  # In the robot's own units.
    closed_position: t.Number

    def __post_init__(self) -> None:
        if self.open_position == self.closed_position:
            raise InputError("rig.lerobot.gripper: open_position and closed_position must differ.")

    def opening(self, position: float) -> float:
        fraction = (position - self.closed_position) / (self.open_position - self.closed_position)
        return min(1.0, max(0.0, fraction))


@dataclass(frozen=True)
class LeRobotSettings:
    robot: Arguments | None
    urdf: t.Text | None
    tool_frame: t.Text
    units: Literal["degrees", "radians"] | None
    joints: t.ByName[t.Text]
    gripper: ServoGripperSettings | None
    table_m: t.Coordinate
    joint_speed_rad_s: t.TurningSpeed
    following_error_rad: Annotated[float, t.Range(0, 0.5, low_allowed=False)]

    def __post_init__(self) -> None:
        _require_type(self.robot, "rig.lerobot.robot", "so101_follower")
        if self.urdf is None:
            raise InputError(f"rig.lerobot.urdf is missing. Give the arm's, or {PACKAGED_URDF}.")
        if self.units is None:
            raise InputError(
                "rig.lerobot.units is missing, and LeRobot does not say what they are. Give "
                "degrees or radians. An SO-100 or SO-101 reads degrees."
            )

    @property
    def unit_rad(self) -> float:
        return math.radians(1) if self.units == "degrees" else 1.0

    @property
    def is_twin(self) -> bool:
        return bool(self.robot and self.robot["type"] == TWIN_TYPE)


@dataclass(frozen=True)
class LeaderSettings:
    teleop: Arguments | None
    follows: t.Flag

    def __post_init__(self) -> None:
        _require_type(self.teleop, "operator.leader.teleop", "so101_leader")


def _require_type(config: Arguments | None, key: str, example: str) -> None:
    if not (config and isinstance(config.get("type"), str)):
        raise InputError(f"{key}.type is missing. Give LeRobot's name for it, such as {example}.")
