"""The keys under `rig.cameras.NAME`. Their meaning is in docs/cameras.md."""

from dataclasses import dataclass
from typing import Literal

from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema.types import Positive, PositiveCount, Seconds


@dataclass(frozen=True)
class CameraSettings:
    driver: Literal["realsense", "opencv", "ros", "custom"]
    source: str | None = None  # A serial number, a device or a topic.
    width_px: PositiveCount = 640
    height_px: PositiveCount = 480
    fps: PositiveCount = 30
    exposure_us: Positive | None = None
    stale_s: Seconds = 0.25
    custom: Plugin | None = None
    may_repeat: bool = False  # Equal frames are never taken for a freeze.
