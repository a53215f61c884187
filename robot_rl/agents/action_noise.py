"""The noise on the residual policy's actions. It is correlated, and widens while the tool is stuck.

Feedback holds a tool where the cameras place the goal. If they are wrong by more than the
clearance, only a search finds the way on.
"""

from collections import deque

import numpy as np

_CORRELATION = 0.7  # From one step to the next. An arm would average independent noise away.
# It is stuck if, in this many steps, it has moved by less than this fraction of one full step.
_STUCK_STEPS, _STUCK_FRACTION = 10, 0.25
_MAX_WIDENING, _WIDENING_PER_STEP = 3.0, 0.3  # In multiples of the base policy's least noise.
_MAX_ADDED = 0.15  # As a fraction of a full action, however poor the base policy is.


class ActionNoise:
    """For one episode."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._positions_m: deque[np.ndarray] = deque(maxlen=1 + _STUCK_STEPS)
        self._widening = 0.0

    def follow(self, positions_m: np.ndarray, step_m: float) -> None:
        """Takes each tool's position, once a step."""
        self._positions_m.append(positions_m)
        moved_m = np.abs(positions_m - self._positions_m[0]).max()
        is_stuck = len(self._positions_m) > _STUCK_STEPS and moved_m < _STUCK_FRACTION * step_m
        change = _WIDENING_PER_STEP if is_stuck else -_WIDENING_PER_STEP
        self._widening = min(max(self._widening + change, 0), _MAX_WIDENING)

    def shaped(self, normal: np.ndarray, scales: np.ndarray, least: np.ndarray) -> np.ndarray:
        """From independent standard normal numbers, the noise in units of `scales`."""
        if self._last is not None and normal.any():
            normal = _CORRELATION * self._last + np.sqrt(1 - _CORRELATION**2) * normal
        self._last = normal
        added = np.minimum(self._widening * least, _MAX_ADDED)
        return (normal * (1 + added / scales)).astype(np.float32)
