"""The clock of a rig that runs in real time.

Commands go out at a steady rate. The sensors are read a little before each, so that the time which
the policy takes, and which varies with the machine's load, does not delay the command.
"""

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

_MIN_LEAD_S, _MARGIN_S = 0.035, 0.01
_REMEMBERED_STEPS = 100
Sleep = Callable[[float], None]


class RateLimiter:
    def __init__(self, period_s: float, sleep: Sleep | None = None) -> None:
        self._period_s, self._sleep = period_s, sleep or time.sleep
        self._cycle_s = -math.inf
        self._ticked_s = time.monotonic()
        self._work_s: deque[float] = deque([0.0], maxlen=_REMEMBERED_STEPS)

    def wait_for_cycle(self) -> None:
        now_s, due_s = time.monotonic(), self._cycle_s + self._period_s
        if now_s - self._ticked_s < self._period_s:  # Anything longer was a pause.
            self._work_s.append(now_s - self._ticked_s)
        self._sleep(max(0.0, due_s - now_s))
        self._cycle_s = max(due_s, now_s)  # A late cycle is never made up by a short period.

    def wait_for_sensors(self) -> None:
        lead_s = max(_MIN_LEAD_S, float(np.quantile(self._work_s, 0.9)) + _MARGIN_S)
        self._sleep(max(0.0, self._cycle_s + self._period_s - lead_s - time.monotonic()))
        self._ticked_s = time.monotonic()
