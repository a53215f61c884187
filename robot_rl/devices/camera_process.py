"""A camera in a process of its own, because a driver that hangs can only be killed."""

import contextlib
import json
import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from robot_rl.core.episode import Crop
from robot_rl.core.errors import InputError, Interrupted, RobotRlError, Stopped
from robot_rl.core.frozen_frames import StaleFrame
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import Frame
from robot_rl.devices.frame_post import REPEATS, FramePost, Picture
from robot_rl.devices.motion_check import MotionCheck
from robot_rl.settings import plugins
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.settings.schema.ros import RosNetwork

_SENSOR_DRIVERS = ("realsense", "opencv")  # Other drivers may deliver rendered frames.
FROZEN_ADVICE = (
    "Plug it in again, or restart its driver. If it gives equal pictures of a still scene, as a "
    "renderer or a video codec can, set its may_repeat to true."
)
_ATTEMPT_S = 10  # An opening that gives no frame in this time is taken to hang.
_RETRY_S = 1  # The minimum time between two attempts to open the camera.
_EXIT_S = 1
_POLL_S = 0.01
_STDERR = 2


class CameraProcess(contextlib.AbstractContextManager["CameraProcess"]):
    """A `Camera`. It starts opening at once, and `recover` waits for the first frames."""

    picture: Picture  # Of the frame that was read last.

    def __init__(
        self,
        name: str,
        settings: CameraSettings,
        size_px: int,
        network: RosNetwork | None,
        wait_s: float = 30,
        stop: Callable[[], bool] = lambda: False,
        crop: Crop | None = None,
        keeps_uncropped: bool = False,
    ) -> None:
        """`stop` ends a wait with `Stopped`."""
        source = settings.custom[plugins.TARGET] if settings.custom else settings.source
        self._label = f"camera {name} ({settings.driver} {source or 'with no source'})"
        self._settings, self._size_px, self._network = settings, size_px, network
        self._wait_s, self._stop = wait_s, stop
        self._crop, self._keeps_uncropped = crop, keeps_uncropped
        self._name, self._has_worked = name, False
        must_change = "wrist" in name or settings.driver in _SENSOR_DRIVERS
        self._motion = MotionCheck(settings.stale_s, must_change)
        self._frozen: Picture | None = None  # Never counts as fresh, even after a reopening.
        self._tool_poses: Sequence[Pose] = ()
        self._captured_s = self._observed_s = -math.inf  # Of the last `read`, and `read_at`.
        self._is_in_doubt = False  # Whether that last frame may yet turn out to be a repeat.
        self._start()

    def __exit__(self, *exception: object) -> None:
        try:
            self._child.terminate()
            self._await_exit()
        finally:
            self._kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    def read(self) -> Frame:
        if frame := self._fresh_frame():
            return frame
        raise self._interruption()

    def read_at(self, tool_poses: Sequence[Pose]) -> Frame:
        frame, now_s = self.read(), time.monotonic()
        self._is_in_doubt = frame.time_s == self._observed_s
        self._observed_s, self._tool_poses = frame.time_s, tool_poses
        if not self._settings.may_repeat:
            if self._motion.is_frozen(self.picture, frame.time_s, tool_poses, now_s):
                self._frozen = self.picture
                raise self._interruption()
            self._is_in_doubt |= self._motion.is_suspect
        return frame

    def confirm(self) -> None:
        while self._is_in_doubt:
            time.sleep(_POLL_S)
            self.read_at(self._tool_poses)

    def recover(self) -> None:
        if self._fresh_frame():
            return
        deadline_s = time.monotonic() + self._wait_s
        cause = ""
        if self._has_worked:
            log(f"Reopening {self._label}: {self._trouble()}")
            if self._post.problem() == REPEATS:
                self._frozen = self.picture
            self._reopen()
        while not self._fresh_frame():
            if self._stop():
                raise Stopped
            now_s, status = time.monotonic(), self._child.poll()
            cause = self._cause() or cause  # Keep the last child's cause until there is another.
            if status == InputError.exit_code and not self._has_worked:
                raise InputError(f"{self._label}: {cause}")
            if now_s > deadline_s:
                raise self._given_up(cause or "its driver gives no fresh frame.")
            tried_s = now_s - self._started_at_s
            # Near the deadline, a new child would have no time to find out what is wrong.
            hangs = tried_s > _ATTEMPT_S and deadline_s - now_s > _ATTEMPT_S / 2
            if hangs or (status is not None and tried_s > _RETRY_S):
                self._reopen()
            time.sleep(_POLL_S)

    def _fresh_frame(self) -> Frame | None:
        if (newest := self._post.newest()) is None:
            return None
        self._has_worked, self.picture, self._captured_s = True, newest.picture, newest.time_s
        if self._frozen and self._frozen.checksum == newest.picture.checksum:
            return None
        self._frozen = None
        frame = Frame(newest.pixels, newest.time_s, newest.uncropped)
        is_fresh = time.monotonic() - frame.time_s <= self._settings.stale_s
        return frame if is_fresh and self._child.poll() is None else None

    def _interruption(self) -> Interrupted:
        message = f"{self._label}: {self._trouble()}"
        if not self._has_worked:
            return Interrupted(message)
        since_s = self._frozen.since_s if self._frozen else self._captured_s
        return StaleFrame(message, self._name, since_s)

    def _trouble(self) -> str:
        if (newest := self._post.newest()) is None or self._child.poll() is not None:
            return self._cause() or "no frame has arrived yet."
        if self._frozen:
            return "it is frozen: it repeats one frame while the tool moves."
        age_s, stale_s = time.monotonic() - newest.time_s, self._settings.stale_s
        cause = self._cause() or "the camera or its driver is frozen or late."
        return f"its newest frame is {age_s:.2f} s old (stale_s is {stale_s:g}); {cause}"

    def _cause(self) -> str:
        status = self._child.poll()
        if status is not None and status < 0:
            return f"its process was ended by signal {-status}."
        ended = "" if status is None else f"its process ended with status {status}."
        return self._post.problem() or ended

    def _given_up(self, cause: str) -> RobotRlError:
        cause += f" {FROZEN_ADVICE}" if cause == REPEATS else ""
        if self._has_worked:
            return RobotRlError(f"{self._label} did not come back in {self._wait_s:g} s: {cause}")
        return InputError(f"{self._label} gave no frame in {self._wait_s:g} s: {cause}")

    def _start(self) -> None:
        self._post = FramePost(self._size_px)
        setup = {
            "settings": vars(self._settings),
            "network": vars(self._network) if self._network else None,
            "code": plugins.folders,
            "size_px": self._size_px,
            "crop": self._crop,
            "keeps_uncropped": self._keeps_uncropped,
            "frozen_checksum": self._frozen and self._frozen.checksum,
            "descriptors": self._post.descriptors,
        }
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "robot_rl.devices.camera_child", json.dumps(setup)],
            stdin=subprocess.PIPE,  # The child dies when this closes.
            stdout=_STDERR,  # SDKs print, and our stdout is for results.
            pass_fds=self._post.descriptors,
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )
        self._started_at_s = time.monotonic()

    def _reopen(self) -> None:
        self._kill()
        self._start()

    def _kill(self) -> None:
        self._child.kill()
        self._await_exit()
        if self._child.stdin:
            self._child.stdin.close()
        self._post.close()

    def _await_exit(self) -> None:
        # Even SIGKILL does not end a process that is stuck in a USB call.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_EXIT_S)
