"""Detects a frozen camera whose frames have no noise: its picture stays as the tool moves."""

from collections.abc import Sequence

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.devices.frame_post import Appearance, Picture

_MOVED_M, _MOVED_RAD = 0.005, 0.05


class MotionCheck:
    def __init__(self, latency_s: float, must_change: bool) -> None:
        """`must_change` says that the camera is on the tool, or has a real sensor."""
        self._latency_s, self._must_change = latency_s, must_change
        self._checksum: int | None = None
        self._poses: Sequence[Pose] = ()  # When the picture was first read.
        self._moved_at_s: float | None = None
        self._looks_elsewhere = False  # Its picture was once rightly still while the tool moved.
        self.is_suspect = False  # The tool has moved, and the picture is about to be overdue.

    def is_frozen(
        self, picture: Picture, captured_s: float, poses: Sequence[Pose], now_s: float
    ) -> bool:
        if picture.checksum != self._checksum:
            self._checksum, self._poses, self._moved_at_s = picture.checksum, poses, None
        # With two arms both must move, since it is not known which one the camera sees.
        if self._moved_at_s is None and all(map(_has_moved, self._poses, poses)):
            self._moved_at_s = now_s
        self.is_suspect = self._moved_at_s is not None and self._should_change(picture)
        if self._moved_at_s is None or captured_s <= self._moved_at_s + self._latency_s:
            return False
        self._looks_elsewhere |= not self.is_suspect
        return self.is_suspect

    def _should_change(self, picture: Picture) -> bool:
        if picture.look == Appearance.GRAINY or (
            self._must_change and picture.look != Appearance.BLANK
        ):
            return True
        return picture.has_been_live and not self._looks_elsewhere


def _has_moved(before: Pose, after: Pose) -> bool:
    offset = before.offset_to(after)
    return bool(np.linalg.norm(offset[:3]) > _MOVED_M or np.linalg.norm(offset[3:]) > _MOVED_RAD)
