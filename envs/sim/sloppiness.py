"""What `operator.scripted.sloppy` adds to a scripted operator, to make it more like a person."""

import numpy as np

from robot_rl.core.actions import MOTION_SIZE

_PAUSE_EVERY_S, _PAUSE_S = 4.0, (0.3, 1.0)
_BIAS = np.array([0.12, -0.08, 0, 0, 0, 0.05])  # At full effort, as a fraction of a full action.
_DETOUR_M, _DETOUR_S = 0.03, 1.5
_WRONG_FRACTION, _WRONG_S, _WRONG_EFFORT = 0.2, 1.0, 0.6


class Sloppiness:
    LATENESS = 2  # It waits this many times as long, and as far, before it intervenes.

    def __init__(self, control_hz: float, rng: np.random.Generator) -> None:
        self._control_hz, self._rng = control_hz, rng

    def begin_episode(self) -> None:
        self._side, self._time_s, self._pause_steps = self._rng.choice([-1, 1]), 0.0, 0
        self._wrong_push: np.ndarray | None = None

    def begin_intervention(self) -> int:
        """Returns the intervention's steps if it is a wrong one, and otherwise 0."""
        self._pause_steps, self._wrong_push = 0, None
        if self._rng.random() >= _WRONG_FRACTION:
            return 0
        bearing_rad = self._rng.uniform(0, 2 * np.pi)
        self._wrong_push = _WRONG_EFFORT * np.r_[np.cos(bearing_rad), np.sin(bearing_rad), [0] * 4]
        return max(1, round(_WRONG_S * self._control_hz))

    def detour(self) -> np.ndarray:
        """A shift of this step's aim. A demonstration begins with a swing to the left or right."""
        self._time_s += 1 / self._control_hz
        return np.eye(MOTION_SIZE)[1] * self._side * _DETOUR_M * (self._time_s < _DETOUR_S)

    def is_pausing(self) -> bool:
        if self._pause_steps:
            self._pause_steps -= 1
        elif self._rng.random() < 1 / (_PAUSE_EVERY_S * self._control_hz):
            self._pause_steps = round(self._rng.uniform(*_PAUSE_S) * self._control_hz)
        return self._pause_steps > 0

    def pushed(self, wanted: np.ndarray, effort: np.ndarray) -> np.ndarray:
        """The motion that it commands for each arm, in place of the right one."""
        if self._wrong_push is not None:
            return np.broadcast_to(self._wrong_push, wanted.shape)
        return wanted + _BIAS * effort
