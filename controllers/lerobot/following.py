"""Checks that position servos follow their goals. With no force sensor, that reveals contact."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from robot_rl.core.protocols import Fault

STALE = "the arm's state is stale, or it is stuck"
_LAG_S = 0.3  # A free joint may be at any goal of this last while.
_NOTICED_RAD = 0.05  # More than backlash and friction swallow.


class Following:
    def __init__(self, joints: Sequence[str], max_error_rad: float, stale_s: float) -> None:
        self._joints, self._max_error_rad, self._stale_s = joints, max_error_rad, stale_s
        self._goals = deque[tuple[float, np.ndarray]]()  # Each with the time that it was given.
        self._reading_rad: np.ndarray | None = None
        self._answered_rad: np.ndarray | None = None  # The goal when the reading last changed.
        self._due_since_s: float | None = None
        self.changed_at_s = 0.0
        self.is_stale = False

    def note_goal(self, joints_rad: np.ndarray, now_s: float) -> None:
        self._goals.append((now_s, joints_rad))
        if self._answered_rad is None:
            self._answered_rad = joints_rad
        is_due = np.abs(joints_rad - self._answered_rad).max() > _NOTICED_RAD
        if is_due and self._due_since_s is None:
            self._due_since_s = now_s

    def fault(self, joints_rad: np.ndarray, now_s: float) -> Fault | None:
        if not self._goals:
            return None
        if self._reading_rad is None or not np.array_equal(joints_rad, self._reading_rad):
            self._reading_rad, self._answered_rad = joints_rad, self._goals[-1][1]
            self.changed_at_s, self._due_since_s = now_s, None
        if self._due_since_s is not None:  # Until the reading changes, its error means nothing.
            self.is_stale = now_s - self._due_since_s >= self._stale_s
            reason = f"no joint has moved for {self._stale_s:g} s (rig.stale_s)"
            return Fault(f"{STALE}: {reason}") if self.is_stale else None
        while len(self._goals) > 1 and now_s - self._goals[1][0] > _LAG_S:
            self._goals.popleft()
        goals_rad = np.array([goal for _, goal in self._goals])
        errors_rad = np.abs(joints_rad - joints_rad.clip(goals_rad.min(0), goals_rad.max(0)))
        if errors_rad[worst := errors_rad.argmax()] <= self._max_error_rad:
            return None
        return Fault(
            f"{self._joints[worst]} is {errors_rad[worst]:.2f} rad from its goal, so something is "
            "in the way (rig.lerobot.following_error_rad)",
            terminal=True,
        )
