"""The Franka Hand, in the driver's process. Each of its calls blocks, so threads make them."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import franky

from robot_rl.core.protocols import GripperState
from robot_rl.settings.schema.franka import HandSettings

_OPEN_FROM, _POLL_S = 0.8, 0.02


class Hand:
    def __init__(self, host: str, settings: HandSettings) -> None:
        self._gripper, self._settings = franky.Gripper(host), settings
        self._state = self._gripper.state
        self._is_closed = self._state.width < _OPEN_FROM * self._state.max_width
        self._thread = ThreadPoolExecutor(1)
        self._move: Future[None] | None = None
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def grip(self, closed: bool) -> None:
        self._is_closed, self._move = closed, self._thread.submit(self._grip, closed)

    def read(self) -> GripperState | None:
        """None once it has stopped reporting, or if it was never homed."""
        if not (self._reader.is_alive() and self._state.max_width):
            return None
        opening = min(1.0, max(0.0, self._state.width / self._state.max_width))
        return GripperState(opening, self._is_closed, bool(self._move and not self._move.done()))

    def _grip(self, closed: bool) -> None:
        """A move that fails shows in the opening."""
        settings, widest_m = self._settings, self._state.max_width
        if closed:  # Any width counts as a grasp, or the hand would let go of its force.
            self._gripper.grasp(0, settings.speed_m_s, settings.force_n, widest_m, widest_m)
        else:
            self._gripper.move(widest_m, settings.speed_m_s)
        self._state = self._gripper.state

    def _keep_reading(self) -> None:
        while True:
            self._state = self._gripper.state
            time.sleep(_POLL_S)
