"""The gripper behind SERL's `franka_server`, which reports neither its model nor a move's end."""

import math
import time
from collections.abc import Callable

import numpy as np

from robot_rl.core.protocols import GripperState
from robot_rl.settings.schema.serl import SerlServerSettings

_HIL_SERL_RANGE = 0, 1
# HIL-SERL reports a Robotiq's register r as 1 - r / 255, and opens it only to 175. A 2F-85 that
# closes on nothing stops near 230.
_REGISTER_STEPS = 255
_ROBOTIQ_RANGE = 1 - 228 / _REGISTER_STEPS, 1 - 175 / _REGISTER_STEPS
_OPEN_FROM, _UNMOVED = 0.85, 0.02


class SerlGripper:
    def __init__(self, server: SerlServerSettings, send: Callable[[str], None]) -> None:
        self._send, self._travel_s = send, server.gripper_travel_s
        self._range = server.closed_position, server.open_position
        self._closed: bool | None = None
        self._sent_at_s = -math.inf
        self._opening = 1.0
        self._first_opening: float | None = None  # While the first command is under way.
        self._queue: list[bool] = []

    def grip(self, closed: bool) -> None:
        self._first_opening = self._opening if self._closed is None else None
        self._closed, self._queue = closed, []
        self._command(closed)

    def state(self, position: float) -> GripperState:
        is_travelling = self._is_travelling()
        if self._range == _HIL_SERL_RANGE and not is_travelling and _is_robotiq(position):
            self._range = _ROBOTIQ_RANGE
        low, high = self._range
        self._opening = float(np.clip((position - low) / (high - low), 0, 1))
        is_closed = self._opening < _OPEN_FROM
        closed = is_closed if self._closed is None else self._closed
        if self._first_opening is not None and not is_travelling:
            # For a Franka Hand the server drops a command that repeats its last, which is `open`
            # at its start, wherever the fingers are. Only the opposite command clears that.
            if closed != is_closed and abs(self._opening - self._first_opening) < _UNMOVED:
                self._queue = [not closed, closed]
            self._first_opening = None
        return GripperState(self._opening, closed, is_travelling or bool(self._queue))

    def send_queued(self) -> None:
        """Sends the next queued command, once the last has had its travel time."""
        if self._queue and not self._is_travelling():
            self._command(self._queue.pop(0))

    def _command(self, closed: bool) -> None:
        self._send("close_gripper" if closed else "open_gripper")
        self._sent_at_s = time.monotonic()

    def _is_travelling(self) -> bool:
        return time.monotonic() - self._sent_at_s < self._travel_s


def _is_robotiq(position: float) -> bool:
    """Whether a position is in a Robotiq's register steps, and not a round one like 1 or 0.2."""
    steps, fifths = position * _REGISTER_STEPS, position * 5
    return math.isclose(steps, round(steps)) and not math.isclose(fifths, round(fifths))
