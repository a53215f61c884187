"""Bringing a Franka back after it has stopped itself.

A reflex and the user stop look alike from here: the driver goes silent before it publishes the
cause. But the robot refuses to clear its error while the user stop is down. So the bridge tries
that once, at the moment of the stop. If it fails or misses that moment, the operator must act.
"""

import asyncio
import time

from robot_rl.controllers.bridge import checks
from robot_rl.controllers.bridge.arming import Arming
from robot_rl.controllers.bridge.ros.franka import Franka, Mode
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log


class Recovery:
    def __init__(self, robot: Robot, franka: Franka, arming: Arming) -> None:
        self._robot, self._franka, self._arming = robot, franka, arming
        self.is_due = False  # From a stop until the arm is seen to move again.
        self._cleared = False
        self._clearing: asyncio.Task[None] | None = None
        self._tried_at_s: list[float] = []

    async def has_stopped(self) -> bool:
        """Whether the robot stopped itself, which unlike a broken cable stops its broadcasters."""
        if self._robot.readings.trouble():
            states = await self._robot.controller.states()
            return any(
                states.get(name) == "inactive" for name in self._franka.settings.broadcasters
            )
        return self._franka.mode() == Mode.REFLEX

    def on_stop(self) -> None:
        self.is_due, self._cleared = True, False
        if not self._arming.needed_because and self._may_try("the robot stopped itself"):
            self._clearing = asyncio.create_task(self._clear_alone())

    def on_failure(self, error: RobotRlError) -> None:
        log(f"Recovery failed: {error}")
        if self._cleared:
            self._may_try(str(error))
        else:
            self._arming.require(str(error))

    def forget_tries(self) -> None:
        self._tried_at_s.clear()

    async def assess(self) -> None:
        """Asks for the operator if the robot has an error that was not cleared at once."""
        if self._clearing:
            await asyncio.shield(self._clearing)
        if not self._cleared and await self.has_stopped():
            self.is_due = True
            self._arming.require("the robot has stopped itself, by a reflex or the user stop")

    async def restart(self) -> None:
        """Clears the error and activates the hardware and broadcasters, but not the controller."""
        if not self._cleared and await self.has_stopped():
            await self._franka.clear_error()
        self._cleared = True
        await self._franka.activate_hardware()
        await self._robot.controller.switch(self._franka.settings.broadcasters, active=True)
        await checks.soon(checks.state_is_fresh, self._robot)

    def finish(self) -> None:
        self.is_due = self._cleared = False
        log("Recovered: the arm moves again.")

    def _may_try(self, cause: str) -> bool:
        settings, now_s = self._franka.settings, time.monotonic()
        self._tried_at_s = [at_s for at_s in self._tried_at_s if now_s - at_s < 60]
        if not settings.auto_recover:
            self._arming.require(cause)
        elif len(self._tried_at_s) >= settings.recoveries_per_minute:
            self._arming.require(f"after {len(self._tried_at_s)} recoveries in a minute, {cause}")
        else:
            self._tried_at_s.append(now_s)
            return True
        return False

    async def _clear_alone(self) -> None:
        try:
            await self._franka.clear_error()
            self._cleared = True
        except RobotRlError as error:
            self._arming.require(str(error))
