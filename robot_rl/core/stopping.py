"""Turns Ctrl-C and SIGTERM into a request, so that loops hold the arm and save before they end."""

import os
import select
import signal
import sys
import threading
from typing import NoReturn

from typing_extensions import Self

from robot_rl.core.errors import Stopped

LAUNCHER_PID_VARIABLE = "ROBOT_RL_LAUNCHER_PID"
CRASH_EXIT_CODE = 70  # Lets a launcher tell a crash from an expected error.
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REPEAT_AFTER_S = 0.02
_SHOW_CURSOR = "\x1b[?25h"
# Imports and native code can swallow a KeyboardInterrupt, so each signal is also recorded.
signals_heard: list[int] = []


def interrupt_on_signals() -> None:
    def interrupt(number: int, frame: object) -> None:
        signals_heard.append(number)
        raise KeyboardInterrupt

    def repeat_if_swallowed(lost: "sys.UnraisableHookArgs") -> None:
        """Signals again if a finaliser or a garbage-collector callback swallowed the interrupt."""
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
    if sys.platform != "linux":  # A thread will do, unless the process is suspended.
        threading.Thread(target=_signal_at_end_of_input, args=[ending], daemon=True).start()
        return
    import fcntl

    for number in (ending, signal.SIGCONT):
        lifeline = os.open("/proc/self/fd/0", os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, number)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([sys.stdin], [], [], 0)[0]:  # The parent is gone already.
        signal.raise_signal(ending)


def _signal_at_end_of_input(ending: signal.Signals) -> None:
    os.read(0, 1)
    os.kill(os.getpid(), ending)


def restore_cursor() -> None:
    """Shows the terminal's cursor, which an interrupted progress bar leaves hidden."""
    if sys.stderr.isatty():
        print(_SHOW_CURSOR, end="", file=sys.stderr, flush=True)


def exit_at_once() -> NoReturn:
    """Exits after a stop, without waiting for a thread that is busy in JAX or PyTorch."""
    restore_cursor()
    os._exit(Stopped.exit_code)


class StopRequest:
    """Records signals within a `with` block, and raises KeyboardInterrupt at its end instead."""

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
