"""Says when the learner is slow to start or falls behind, and whether it lacks CPU time."""

import time
from collections import deque
from collections.abc import Callable

from robot_rl.core.log import log

_SLOW_START_S = 30.0
_BEHIND_S = 15.0  # Of robot time.
_STARVED_FRACTION = 0.5  # Of one core, which a learner with work to do fills.


def _clocks_s() -> tuple[float, float]:
    return time.monotonic(), time.process_time()


class Lag:
    """The server's thread calls it, since the training thread may be held up."""

    def __init__(
        self, control_hz: float, clocks_s: Callable[[], tuple[float, float]] = _clocks_s
    ) -> None:
        """`clocks_s` gives the time, and the CPU time that this process has had."""
        self._control_hz, self._clocks_s = control_hz, clocks_s
        self._busy_since_s = clocks_s()
        self._start_due_s, self._behind_due_s = _SLOW_START_S, _BEHIND_S
        self._stored_steps: deque[int] = deque(maxlen=3)  # As each of the last episodes came.

    def note_idle(self) -> None:
        self._busy_since_s = self._clocks_s()

    def note_starting(self) -> None:
        waited_s = self._clocks_s()[0] - self._busy_since_s[0]
        if waited_s > self._start_due_s and (cause := self._starvation()):
            self._start_due_s = 2 * waited_s
            log(f"The learner is still starting, after {waited_s:.0f} s. {cause}")

    def note_learning(self, stored_steps: int, learned_steps: int) -> None:
        if stored_steps not in self._stored_steps:
            self._stored_steps.append(stored_steps)
        behind_s = (stored_steps - learned_steps) / self._control_hz
        if behind_s <= 0:
            if self._behind_due_s > _BEHIND_S:
                log("The learner has caught up.")
            self._behind_due_s = _BEHIND_S
            self.note_idle()
        # Up to two episodes wait even when it keeps up, however long they are.
        elif behind_s > self._behind_due_s and learned_steps < self._stored_steps[0]:
            self._behind_due_s = 2 * behind_s
            log(
                f"The learner is {behind_s:.0f} s of robot time behind, so the arm runs on older "
                f"weights. Nothing is dropped. {self._starvation()}".strip()
            )

    def _starvation(self) -> str:
        (now_s, cpu_s), (since_s, cpu_before_s) = self._clocks_s(), self._busy_since_s
        if cpu_s - cpu_before_s >= _STARVED_FRACTION * (now_s - since_s):
            return ""
        return (
            f"It gets {(cpu_s - cpu_before_s) / (now_s - since_s):.0%} of a core: stop other work "
            "on this machine, or run the learner on another."
        )
