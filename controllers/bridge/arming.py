"""The operator's consent to motion."""

import asyncio

from robot_rl.controllers.bridge.ros.calls import POLL_S
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log
from robot_rl.core.terminal import Terminal


class Arming:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self.needed_because: str | None = None
        self.is_awaited = False
        self.only_stood = False  # Nothing else is wrong, so the console's operator may grant it.

    def require(self, because: str, only_stood: bool = False) -> None:
        if self.needed_because is None or (self.only_stood and not only_stood):
            self.needed_because, self.only_stood = because.rstrip("."), only_stood

    def grant(self) -> None:
        self.needed_because, self.only_stood = None, False

    async def wait(self) -> bool:
        """Whether the operator had to be asked."""
        if self.needed_because is None:
            return False
        log(
            f"Disarmed: {self.needed_because}.\nClear the cell, then type `arm`. The arm will move."
        )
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
