"""Arming: the operator types `arm` at the bridge's terminal to allow motion."""

import asyncio

from robot_rl.controllers.bridge.ros.calls import POLL_S
from robot_rl.controllers.direct_arming import HOW_TO_ARM
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log
from robot_rl.core.terminal import Terminal


class Arming:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self.needed_because: str | None = None
        self.is_awaited = False
        self.only_idle = False  # Disarmed only for being idle, so the console may re-arm it.

    def require(self, because: str, only_idle: bool = False) -> None:
        if self.needed_because is None or (self.only_idle and not only_idle):
            self.needed_because, self.only_idle = because.rstrip("."), only_idle

    def grant(self) -> None:
        self.needed_because, self.only_idle = None, False

    async def wait(self) -> bool:
        """Waits until the arm is armed. Returns whether the operator had to be asked."""
        if self.needed_because is None:
            return False
        log(f"Disarmed: {self.needed_because}.\n{HOW_TO_ARM}")
        self.is_awaited = True
        try:
            while self.needed_because:
                if not self._terminal.is_open:
                    raise RobotRlError(
                        f"the arm needs arming ({self.needed_because}), but the bridge has no "
                        "terminal to ask at. Run `robot-rl bridge` in a terminal of its own."
                    )
                await asyncio.sleep(POLL_S)
        finally:
            self.is_awaited = False
        return True
