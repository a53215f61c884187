"""The keys under `rig.franka`. Their defaults and meaning are in configs/rig/franka.yaml."""

from dataclasses import dataclass
from typing import Annotated

from robot_rl.core.errors import InputError
from robot_rl.settings.schema import types as t
from robot_rl.settings.schema.ros import CollisionSettings, PayloadSettings


@dataclass(frozen=True)
class HandSettings:
    force_n: Annotated[float, t.Range(0, 70, low_allowed=False)]
    speed_m_s: Annotated[float, t.Range(0, 0.2, low_allowed=False)]


@dataclass(frozen=True)
class FrankySettings:
    host: t.Text | None
    realtime: t.Flag
    watchdog_s: t.Seconds
    timeout_s: t.Seconds
    recoveries_per_minute: t.Count
    hand: HandSettings | None
    payload: PayloadSettings
    collision: CollisionSettings
    home_rad: tuple[t.Angle, t.Angle, t.Angle, t.Angle, t.Angle, t.Angle, t.Angle]

    def __post_init__(self) -> None:
        if not self.host:
            raise InputError("rig.franka.host is missing. Give the robot's, such as 172.16.0.2.")
