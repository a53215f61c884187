"""Turns Ctrl-C and SIGTERM into a request, so that loops hold the arm and save before they end."""

import os
import signal
from typing import Self

LAUNCHER_PID_VARIABLE = "ROBOT_RL_LAUNCHER_PID"
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def has_launcher() -> bool:
    return LAUNCHER_PID_VARIABLE in os.environ


class StopRequest:
    """A context manager. If a stop was requested, leaving it raises KeyboardInterrupt."""

    def __enter__(self) -> Self:
        self._signalled = False
        self._launcher_pid = int(os.environ.get(LAUNCHER_PID_VARIABLE, 0))
        self._handlers = [signal.signal(number, self._on_signal) for number in _SIGNALS]
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        for number, handler in zip(_SIGNALS, self._handlers, strict=True):
            signal.signal(number, handler)
        if exception_type is None and self.requested():
            raise KeyboardInterrupt

    def requested(self) -> bool:
        orphaned = has_launcher() and self._launcher_pid != os.getppid()
        return self._signalled or orphaned

    def _on_signal(self, *details: object) -> None:
        self._signalled = True
