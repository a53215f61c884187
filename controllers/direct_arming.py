"""Arming without a bridge: the operator types `arm` at the command's terminal to allow motion."""

import time
from collections.abc import Callable

from robot_rl.core.errors import InputError, Stopped
from robot_rl.core.log import log
from robot_rl.core.terminal import Terminal

HOW_TO_ARM = "Clear the workcell, then type `arm`. The arm will move."
_POLL_S = 0.02


class DirectArming:
    def __init__(self, terminal: Terminal, stop: Callable[[], bool] = lambda: False) -> None:
        """`stop` ends a wait with `Stopped`."""
        self._terminal, self._stop = terminal, stop
        self._because = "the command has started"
        self.is_armed = self.is_awaited = False

    def wait(self) -> None:
        """Returns once `arm` has been typed."""
        if self.is_armed:
            return
        self._terminal.forget_typed()  # An `arm` typed before the question does not count.
        log(f"Disarmed: {self._because}.\n{HOW_TO_ARM}")
        self.is_awaited = True
        try:
            while not self._hears_arm():
                if not self._terminal.is_open:
                    raise InputError(
                        f"the arm needs arming ({self._because}), but there is no terminal to ask "
                        "at: standard input is closed. Run this in a terminal, and type `arm`."
                    )
                time.sleep(_POLL_S)
        finally:
            self.is_awaited = False
        self.is_armed = True
        log("Armed. Enter pauses the arm.")

    def hears_pause(self) -> bool:
        """Disarms and returns True if any line but `arm` was typed, as in a hurried key press."""
        if self.is_armed and any(line != "arm" for line in self._terminal.lines()):
            self.disarm("the operator paused")
            return True
        return False

    def disarm(self, because: str) -> None:
        self.is_armed, self._because = False, because

    def _hears_arm(self) -> bool:
        if self._stop():
            raise Stopped
        lines = self._terminal.lines()
        if lines and lines[-1] != "arm":
            log("Not armed. Type `arm`, or end the command with Ctrl-C.")
        return lines[-1:] == ["arm"]
