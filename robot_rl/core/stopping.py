"""Turns Ctrl-C and SIGTERM into a request, so that loops hold the arm and save before they end."""

import fcntl
import os
import select
import signal
import sys
import threading
from typing import NoReturn, Self

from robot_rl.core.errors import Stopped

LAUNCHER_PID_VARIABLE = "ROBOT_RL_LAUNCHER_PID"
CRASH_EXIT_CODE = 70  # Tells a launcher a bug from a failure that was meant to end the command.
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REPEAT_AFTER_S = 0.02
_SHOW_CURSOR = "\x1b[?25h"
# Imports and foreign calls can swallow a KeyboardInterrupt, so the signal is noted too.
signals_heard: list[int] = []


def interrupt_on_signals() -> None:
    def interrupt(number: int, frame: object) -> None:
        signals_heard.append(number)
        raise KeyboardInterrupt

    def repeat_if_swallowed(lost: "sys.UnraisableHookArgs") -> None:
        """As by a finaliser, or JAX's callback for the garbage collector."""
        if lost.exc_type is KeyboardInterrupt and signals_heard:
            again = threading.main_thread().ident, signals_heard[-1]
            threading.Timer(_REPEAT_AFTER_S, signal.pthread_kill, again).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat_if_swallowed
    for number in _SIGNALS:
        signal.signal(number, interrupt)


def has_launcher() -> bool:
    return LAUNCHER_PID_VARIABLE in os.environ


def end_with_parent(ending: signal.Signals) -> None:
    """Has the kernel wake and signal this process when its stdin, the parent's pipe, closes.

    PR_SET_PDEATHSIG would also fire when the thread that started this process ends.
    """
    for number in (ending, signal.SIGCONT):
        lifeline = os.open("/proc/self/fd/0", os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, number)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([sys.stdin], [], [], 0)[0]:  # The parent is gone already.
        signal.raise_signal(ending)


def restore_cursor() -> None:
    """A progress bar that was cut off has left it hidden."""
    if sys.stderr.isatty():
        print(_SHOW_CURSOR, end="", file=sys.stderr, flush=True)


def exit_at_once() -> NoReturn:
    """After a stop, without waiting for a thread that is deep in JAX or PyTorch."""
    restore_cursor()
    os._exit(Stopped.exit_code)


class StopRequest:
    """A context manager. If a stop was requested, leaving it raises KeyboardInterrupt."""

    def __enter__(self) -> Self:
        self._signalled = bool(signals_heard)
        self._handlers = [signal.signal(number, self._on_signal) for number in _SIGNALS]
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        for number, handler in zip(_SIGNALS, self._handlers, strict=True):
            signal.signal(number, handler)
        if exception_type is None and self.requested():
            raise KeyboardInterrupt

    def requested(self) -> bool:
        return self._signalled

    def _on_signal(self, *details: object) -> None:
        self._signalled = True
