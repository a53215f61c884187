"""A LeRobot robot's cameras. Their frames come with the joints, and have no time stamps."""

import math
import time
import zlib
from collections.abc import Sequence

import numpy as np

from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.controllers.lerobot.following import STALE
from robot_rl.core.episode import Crop
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.frozen_frames import StaleFrame
from robot_rl.core.geometry import Pose
from robot_rl.core.images import compressed, crop_and_resize
from robot_rl.core.protocols import Frame
from robot_rl.settings.schema.camera import CameraSettings

_POLL_S, _RECOVERY_S = 0.01, 5.0


class RobotCamera:
    """A sensor's noise makes each new frame differ. So a frame is as old as its content."""

    def __init__(
        self,
        arm: ServoArm,
        name: str,
        settings: CameraSettings,
        size_px: int,
        crop: Crop | None = None,
        keeps_uncropped: bool = False,
    ) -> None:
        self._arm, self._name, self._settings = arm, name, settings
        self._size_px, self._crop, self._keeps_uncropped = size_px, crop, keeps_uncropped
        self._may_repeat = settings.may_repeat or not arm.real
        self._checksum, self._observed_s, self._is_in_doubt = -1, -math.inf, False

    def read(self) -> Frame:
        """That of the arm's last reading."""
        pixels = np.asarray(self._arm.servos.observation[self._settings.source or self._name])
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise InputError(
                f"camera {self._name} must give RGB as uint8 of (height, width, 3), not "
                f"{pixels.dtype} of {pixels.shape}."
            )
        now_s, checksum = self._arm.now_s(), zlib.crc32(np.ascontiguousarray(pixels).data)
        if checksum != self._checksum or self._may_repeat:
            whole = compressed(pixels) if self._keeps_uncropped else None
            self._frame = Frame(crop_and_resize(pixels, self._crop, self._size_px), now_s, whole)
        self._checksum, stale_s = checksum, self._settings.stale_s
        if now_s - self._frame.time_s > stale_s:
            message = f"camera {self._name} is frozen: it has repeated one frame for {stale_s:g} s"
            raise StaleFrame(message, self._name, self._frame.time_s)
        return self._frame

    def read_at(self, tool_poses: Sequence[Pose]) -> Frame:
        if (following := self._arm.following).is_stale:  # This takes those steps out too.
            raise StaleFrame(STALE, self._name, following.changed_at_s)
        frame = self.read()
        self._is_in_doubt = frame.time_s == self._observed_s and not self._may_repeat
        self._observed_s = frame.time_s
        return frame

    def confirm(self) -> None:
        while self._is_in_doubt:
            time.sleep(_POLL_S)
            self._arm.read()
            self._is_in_doubt = self.read().time_s == self._observed_s

    def recover(self) -> None:
        deadline_s = time.monotonic() + _RECOVERY_S
        while True:
            self._arm.read()
            try:
                self.read()
                return
            except StaleFrame as error:
                if time.monotonic() > deadline_s:
                    raise RobotRlError(
                        f"{error}. Plug it in again, and run the command again. If it gives equal "
                        f"pictures of a still scene, set rig.cameras.{self._name}.may_repeat."
                    ) from None
            time.sleep(_POLL_S)
