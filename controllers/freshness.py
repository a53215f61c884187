"""Tells a stale, repeated arm state from that of a still arm, for drivers with no time stamps.

With no noise in its wrench, a state that freezes at rest under a repeated target is just like that
of a blocked arm, so it passes until the target moves noticeably. That target is leashed as usual.
"""

import time

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState
from robot_rl.settings.schema.rig import ImpedanceSettings

_NOTICED_M, _NOTICED_RAD = 0.001, 0.01  # A live arm responds to a target that moves this far.
_MOVING_M_S, _MOVING_RAD_S = 0.005, 0.05
_PRESSING_N = 2.0
_AT_REST_M, _MIN_NOISE_N, _NOISY_AFTER_FLIPS = 1e-4, 1e-4, 5
_SAME_SAMPLE_S = 0.08  # Reads this close together may get one sample of a noisy sensor.


class Freshness:
    def __init__(self, first: ArmState, gains: ImpedanceSettings) -> None:
        self._clip_m = gains.error_clip_m
        self._numbers = first.as_array()
        self._target: Pose | None = None  # The latest.
        self._answered: Pose | None = None  # The target when the state last changed.
        self._is_commanded = False  # Whether a target has been sent since that change.
        self._force_change_n, self._felt_at_s = np.zeros(3), time.monotonic()
        self._flips, self._may_be_noisy = 0, True

    def note_target(self, target: Pose) -> None:
        self._target, self._is_commanded = target, True

    def note_hold(self) -> None:
        self._target = self._answered = None
        self._is_commanded = False

    def is_overdue(self, state: ArmState) -> bool:
        """Whether `state` repeats the last one although a live arm's would have changed."""
        before, self._numbers = self._numbers, state.as_array()
        is_wrench_overdue = self._is_wrench_overdue(before, self._numbers)
        if not np.array_equal(before, self._numbers):
            self._answered, self._is_commanded = self._target, False
        return is_wrench_overdue or (self._is_commanded and self._should_respond(state))

    def _has_new_target(self) -> bool:
        if self._target is None or self._answered is None:
            return self._target is not self._answered
        return bool(self._target.offset_to(self._answered).round(9).any())

    def _should_respond(self, state: ArmState) -> bool:
        assert self._target
        speed_m_s, speed_rad_s = map(np.linalg.norm, vars(state.twist).values())
        if speed_m_s > _MOVING_M_S or speed_rad_s > _MOVING_RAD_S:
            return True
        pull, earlier = map(state.pose.offset_to, (self._target, self._answered or state.pose))
        if state.wrench.force_n @ pull[:3] > _PRESSING_N * np.linalg.norm(pull[:3]):
            for each in (pull, earlier):  # Beyond the clip, the spring presses no harder.
                each[:3] = np.clip(each[:3], -self._clip_m, self._clip_m)
        return _is_noticed(pull) and _is_noticed(pull - earlier)

    def _is_wrench_overdue(self, before: np.ndarray, now: np.ndarray) -> bool:
        """Whether the wrench repeats although its sensor has been noisy so far."""
        is_noisy = self._may_be_noisy and self._flips >= _NOISY_AFTER_FLIPS
        if np.array_equal(before[13:], now[13:]):
            is_long = time.monotonic() - self._felt_at_s > _SAME_SAMPLE_S
            if is_long and not (is_noisy and now[13:].any()):  # Zero may be a dead band.
                self._may_be_noisy = False
            return is_long and self._may_be_noisy
        change_n = now[13:16] - before[13:16]
        if np.linalg.norm(change_n) < _MIN_NOISE_N or not change_n.all():
            self._flips = 0
        elif np.linalg.norm(now[:3] - before[:3]) < _AT_REST_M and not self._has_new_target():
            self._flips += bool(change_n @ self._force_change_n < 0)
        self._force_change_n, self._felt_at_s = change_n, time.monotonic()
        return False


def _is_noticed(offset: np.ndarray) -> bool:
    length_m, angle_rad = np.linalg.norm(offset[:3]), np.linalg.norm(offset[3:])
    return bool(length_m > _NOTICED_M or angle_rad > _NOTICED_RAD)
