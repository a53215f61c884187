"""A gripper on a position servo, which does not say when its jaws have stopped."""

import math

from robot_rl.core.protocols import GripperState
from robot_rl.settings.schema.lerobot import ServoGripperSettings

_STARTING_S, _STILL_S, _MOVED, _OPEN_FROM = 0.25, 0.08, 0.02, 0.8


class ServoGripper:
    def __init__(self, settings: ServoGripperSettings, goal: float) -> None:
        """`goal` is the one that it holds now."""
        self._settings, self.goal = settings, goal
        self._is_closed = settings.opening(goal) < _OPEN_FROM
        self._moves_until_s, self._opening = -math.inf, math.inf

    def grip(self, closed: bool, now_s: float) -> None:
        self.goal = self._settings.closed_position if closed else self._settings.open_position
        self._is_closed, self._moves_until_s = closed, now_s + _STARTING_S

    def state(self, position: float, now_s: float) -> GripperState:
        opening = self._settings.opening(position)
        if abs(opening - self._opening) > _MOVED and math.isfinite(self._moves_until_s):
            self._opening = opening
            self._moves_until_s = max(self._moves_until_s, now_s + _STILL_S)
        if now_s >= self._moves_until_s:  # From here on, a tug on the object is no move.
            self._moves_until_s = -math.inf
        return GripperState(opening, self._is_closed, now_s < self._moves_until_s)
