"""Runs the bridge's long commands, such as engaging and homing, one at a time."""

import asyncio
from collections.abc import Awaitable, Callable

from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log


class LongCommand:
    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._doing, self._is_cancelled = "", False
        self.error: RobotRlError | None = None

    @property
    def doing(self) -> str | None:
        if self._task and self._task.done():
            task, self._task = self._task, None
            if not task.cancelled():
                task.result()  # A bug must end the bridge, not vanish in its task.
        return self._doing if self._task else None

    def start(self, doing: str, work: Callable[[], Awaitable[None]]) -> None:
        """Cancels the running command, and starts `work` once that has ended."""
        self.cancel()
        self._doing, self.error, self._is_cancelled = doing, None, False
        self._task = asyncio.create_task(self._run(self._task, work))

    def cancel(self) -> None:
        if self._task and not self._is_cancelled:  # A second cancel would cut its clean-up short.
            self._is_cancelled = True
            self._task.cancel()

    def abort(self, reason: str) -> None:
        if self.doing:
            self.cancel()
            self.error = RobotRlError(reason)

    async def _run(
        self, before: asyncio.Task[None] | None, work: Callable[[], Awaitable[None]]
    ) -> None:
        if before:
            await asyncio.wait([before])
        try:
            await work()
        except RobotRlError as error:
            self.error = error
            log(f"Failed: {error}")
