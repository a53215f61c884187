"""Engaging: takes the arm from start-up or from a fault to following targets, without a jump."""

import asyncio
import time

from robot_rl.controllers.bridge import checks
from robot_rl.controllers.bridge.arming import Arming
from robot_rl.controllers.bridge.guard import Guard
from robot_rl.controllers.bridge.recovery import Recovery
from robot_rl.controllers.bridge.ros import crisp
from robot_rl.controllers.bridge.ros.franka import Franka
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.bridge.targets import WATCHDOG_NODE
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.core.protocols import Fault

_DELIVERY_S = 0.05
_RELAX_S = 1.0
_FORGET_KILLED_S = 30.0  # DDS lists a killed process's publishers for about 20 s.
_WATCHDOG_START_S = 60.0
_PROOF_M, _PROOF_SLACK_M = 0.006, 0.004


class Engagement:
    def __init__(self, robot: Robot, guard: Guard, arming: Arming) -> None:
        self._robot, self._guard, self._arming = robot, guard, arming
        self._configured = False
        self._may_be_unheard = False

    async def engage(self) -> None:
        guard, recovery = self._guard, self._guard.recovery
        while guard.fault:
            await self._check_wiring()
            if recovery:
                await recovery.assess()
            if not (recovery and recovery.is_due):
                await self._check_frames()  # Before arming, which a failure would waste.
            await checks.controller_is_suitable(self._robot)
            if await self._arming.wait():
                if recovery:
                    recovery.forget_tries()
                await self._check_wiring()
            if recovery and recovery.is_due:
                await self._recover(recovery)
            else:
                await self._start()

    async def _start(self) -> None:
        robot = self._robot
        await self._check_frames()
        if not robot.rig.real and robot.readings.sim_address() is None:
            raise InputError(
                f"rig={robot.rig.name} is for the simulator, and this robot is not it."
            )
        if self._arming.needed_because:
            return
        watchdog = self._guard.targets.watchdog
        await checks.soon(lambda _: watchdog.require_ready(), robot, _WATCHDOG_START_S)
        # A robot that was restarted has lost its settings, and its controller is inactive.
        if not self._configured or not await robot.controller.is_active():
            await self._configure(robot.franka)
        await robot.controller.set_gains(robot.rig.gains("task"))
        if self._arming.needed_because:  # The user stop may go down at any moment.
            return
        if await robot.controller.is_active():
            self._guard.targets.start()
        else:
            await self._activate()
        if not self._arming.needed_because:
            self._guard.release()
            await self._wait_until_heard()

    async def _activate(self) -> None:
        """Activates the controller, which still has the target and torque that it stopped with."""
        controller = self._robot.controller
        self._guard.targets.start(with_posture=True)
        # Its rate limit would let that torque fade slowly, so lift it. A Franka has its own limit.
        lifts_limit = (
            self._robot.franka and crisp.RATE_LIMIT_SWITCH in self._robot.ros.controller.fixed
        )
        if lifts_limit:
            await controller.set_gains(controller.gains, **{crisp.RATE_LIMIT_SWITCH: False})
        await asyncio.sleep(_DELIVERY_S)
        if not self._arming.needed_because:
            await controller.switch([controller.name], active=True)
        if lifts_limit:
            await asyncio.sleep(_DELIVERY_S)
            await controller.set_gains(controller.gains)

    async def _wait_until_heard(self) -> None:
        """Waits until the controller takes targets. It drops them while it lists a killed watchdog.

        A new process cannot see that watchdog's publisher, so only motion shows that it has gone.
        """
        deadline_s = time.monotonic() + _FORGET_KILLED_S
        while self._may_be_unheard:
            try:
                await self._prove_motion()
                self._may_be_unheard = False
            except RobotRlError:
                if self._guard.fault or time.monotonic() > deadline_s:
                    self._guard.trip(Fault("the arm does not follow its targets"))
                    raise
                log("The arm does not follow yet, as is usual for 20 s after a watchdog is killed.")

    async def _recover(self, recovery: Recovery) -> None:
        guard = self._guard
        try:
            await recovery.restart()
            await self._start()
            if guard.fault is None:
                await self._prove_motion()
                recovery.finish()
        except InputError:
            raise
        except RobotRlError as error:
            guard.trip(Fault("recovery failed"))
            recovery.on_failure(error)

    async def _prove_motion(self) -> None:
        """Moves a few millimetres back, away from any contact, or forwards if there is no room."""
        has_room = self._guard.room_behind_m(_PROOF_M) > _PROOF_SLACK_M
        await self._guard.back_off(_PROOF_M if has_room else -_PROOF_M, _PROOF_SLACK_M)

    async def _configure(self, franka: Franka | None) -> None:
        robot = self._robot
        if await robot.controller.is_active():  # A killed watchdog may have left it pushing.
            self._may_be_unheard = True
            self._guard.targets.start()
            await asyncio.sleep(_RELAX_S)
        if franka:
            await robot.controller.switch([robot.controller.name], active=False)
            await franka.configure()
            await checks.soon(lambda _: franka.require_payload(), robot)
        if not self._configured:  # Later, the tool may rest against what it hit.
            await checks.soon(checks.wrench_is_at_rest, robot)
        self._configured = True

    async def _check_wiring(self) -> None:
        robot = self._robot
        await checks.soon(checks.state_is_published, robot)
        await checks.soon(checks.one_robot, robot, _FORGET_KILLED_S)
        await checks.soon(checks.targets_are_heard, robot)
        self._guard.targets.replace_failed_watchdog()
        ours = self._guard.targets.watchdog.node_name
        names = {i.node_name for i in robot.node.get_publishers_info_by_topic(robot.target_topic)}
        may_be_killed = any(name.startswith(WATCHDOG_NODE) for name in names - {ours})
        await checks.soon(
            lambda _: checks.one_commander(robot, ours), robot, _FORGET_KILLED_S * may_be_killed
        )

    async def _check_frames(self) -> None:
        await checks.soon(checks.frames_agree, self._robot)
        await checks.tool_names_agree(self._robot)
        checks.tool_is_in_cell(self._robot)
