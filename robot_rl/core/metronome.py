"""The clock of a rig that runs in real time."""

import time


class Metronome:
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._last_tick_s = time.monotonic()

    def tick(self) -> None:
        now_s = time.monotonic()
        due_s = self._last_tick_s + self._period_s
        if now_s > due_s + self._period_s / 2:
            due_s = now_s + self._period_s  # After a pause, the arm still gets a whole period.
        time.sleep(max(0.0, due_s - now_s))
        self._last_tick_s = max(due_s, now_s)  # A late tick is never made up by a short one.
