"""The keys under `rig.cameras.NAME`. Their meaning is in docs/hardware.md."""

from dataclasses import dataclass
from typing import Literal

from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t


@dataclass(frozen=True)
@t.defaults_from("entries.yaml", "camera")
class CameraSettings:
    driver: Literal["realsense", "opencv", "ros", "lerobot", "custom"]
    source: t.Text | None = None  # A serial number, a device or a topic.
    width_px: t.PositiveCount = t.DEFAULT
    height_px: t.PositiveCount = t.DEFAULT
    fps: t.PositiveCount = t.DEFAULT
    exposure_us: t.Positive | None = None
    stale_s: t.Seconds = t.DEFAULT
    custom: Plugin | None = None
    may_repeat: t.Flag = t.DEFAULT
