"""The bridge's loop: it answers one commanding actor, and the operator at its terminal."""

import asyncio
import gc
import signal
import time
from typing import NoReturn

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.bridge.arming import Arming
from robot_rl.controllers.bridge.engagement import Engagement
from robot_rl.controllers.bridge.guard import Guard
from robot_rl.controllers.bridge.homing import home, require_homing
from robot_rl.controllers.bridge.long_command import LongCommand
from robot_rl.controllers.bridge.ros import crisp
from robot_rl.controllers.bridge.ros.calls import POLL_S
from robot_rl.controllers.bridge.ros.gripper import Gripper
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.wrench_limiter import WrenchLimiter
from robot_rl.core.actions import AXES
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import Fault, Purpose
from robot_rl.core.terminal import Terminal
from robot_rl.settings.compatibility import bridge_limits, exceeding
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import LimitSettings
from robot_rl.settings.schema.wrench import WrenchLimits
from robot_rl.settings.trees import as_tree, difference
from robot_rl.settings.validation import validated
from robot_rl.transport.arm_link import Server
from robot_rl.transport.arm_messages import (
    ArmCommand,
    ArmReply,
    ArmRequest,
    Identity,
    Join,
    NotYet,
    Probe,
    Report,
)
from robot_rl.transport.messages import HandshakeError
from robot_rl.transport.ros import avoid_shared_memory, ros_node

_HOUSEKEEPING_EVERY_S = 0.01
_HUGE = 1e6  # Beyond it, geometry could overflow.
_WORDS = "Type arm, home, open or close. Enter alone pauses; it is no emergency stop."


def serve(rig: RigSettings, is_workcell_given: bool) -> NoReturn:
    """Runs the bridge until Ctrl-C, SIGTERM or the terminal's closing. The arm is left holding.

    Homing may use the whole workcell's box, so it is refused unless the user gave that box.
    """
    settings, ros = rig.on_ros()
    avoid_shared_memory()
    with (
        Server(settings.address, settings.keys) as link,
        ros_node(ros.network, "robot_rl_bridge") as node,
    ):
        bridge = Bridge(Robot(node, rig), link, is_workcell_given)
        what = "a REAL arm" if rig.real else "the simulator"
        domain = node.context.get_domain_id()
        log(f"The bridge to {what} on ROS domain {domain} listens at {link.address}.\n{_WORDS}")
        crisp.tell_of_softened_gains(rig)
        gc.freeze()  # A full collection would stall the loop.
        asyncio.run(bridge.run())
    raise KeyboardInterrupt


class Bridge:
    def __init__(self, robot: Robot, link: Server, is_workcell_given: bool) -> None:
        self._robot, self._link, self._is_cell_given = robot, link, is_workcell_given
        self._terminal = Terminal()
        self._arming = Arming(self._terminal)
        self._guard = Guard(robot, self._arming)
        self._engagement = Engagement(robot, self._guard, self._arming)
        self._gripper = Gripper(robot.node, robot.calls, robot.ros.gripper, robot.bridge.stale_s)
        self._long = LongCommand()
        self._actor: bytes | None = None
        self._busy_at_s = self._actor_heard_at_s = time.monotonic()

    async def run(self) -> None:
        stop, housekeeping_at_s = asyncio.Event(), 0.0
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would suspend the watchdog.
        try:
            while not stop.is_set():
                received = self._link.receive(POLL_S)
                await self._guard.supervise()
                if received:
                    self._link.reply(self._answer(*received))
                if time.monotonic() - housekeeping_at_s > _HOUSEKEEPING_EVERY_S:
                    housekeeping_at_s = time.monotonic()
                    self._do_housekeeping()
                await asyncio.sleep(0)
        finally:
            try:
                self._guard.trip(Fault("the bridge is ending"))
            finally:  # Even if the terminal is gone. asyncio.run then cancels the tasks.
                self._guard.targets.watchdog.close()

    def _answer(self, client: bytes, request: ArmRequest) -> ArmReply:
        match request:
            case Probe():
                return Identity(self._robot.rig.agreed(), self._robot.readings.sim_address())
            case Join():
                return self._join(client, request)
            case ArmCommand() if client == self._actor:
                self._actor_heard_at_s = time.monotonic()
                return self._execute(request)
        return HandshakeError(
            "it does not know this actor, as happens after a restart or a long freeze"
        )

    def _join(self, client: bytes, request: Join) -> ArmReply:
        rig, sim_address = self._robot.rig, self._robot.readings.sim_address()
        if different := difference(rig.agreed(), request.rig, "rig"):
            return HandshakeError(f"its {different}. Give both the same rig.")
        if looser := exceeding(request.bridge_limits, bridge_limits(as_tree(rig))):
            return HandshakeError(f"this actor's {looser} as the bridge's. Give both the same rig.")
        if self._actor not in (None, client) and self._has_actor():
            return HandshakeError("another actor commands the arm. Stop that one first.")
        if not rig.real and sim_address is None:
            return NotYet("it hears no simulator. Is `robot-rl twin` running?")
        if request.needs_gripper and self._gripper.opening() is None:
            return NotYet("its gripper is silent. Check rig.ros.gripper.state_topic and joints.")
        if self._long.doing and self._actor is None:
            return NotYet(f"it is {self._long.doing}.")
        self._dismiss("the actor joined again")
        try:
            limits = LimitSettings(**request.limits)
            if not np.all(np.array([*limits.rotation_rad, limits.leash_m, limits.leash_rad]) > 0):
                raise ValueError
            reference, asked = (
                Rotation.from_quat(request.reference_xyzw.reshape(4)),
                request.wrench_actions,
            )
            limiter = self._wrench_limiter(asked, limits, reference) if asked else None
            self._guard.limit_to(limits, reference, limiter)
        except InputError as error:
            return HandshakeError(str(error))
        except (TypeError, ValueError, KeyError):
            return HandshakeError("its limits cannot be read. Install the same robot-rl on both.")
        self._actor = client
        if rig.real:
            self._arming.require("an actor has started")
        log("An actor joined.")
        return Identity(rig.agreed(), sim_address)

    def _wrench_limiter(
        self, asked: dict, workspace: LimitSettings, reference: Rotation
    ) -> WrenchLimiter:
        rig, limits = self._robot.rig, validated(WrenchLimits, asked["limits"], "task.wrench")
        if different := difference(as_tree(rig.wrench_gains), asked["gains"], "rig.wrench_gains"):
            raise InputError(f"its {different}. Give both the same rig.")
        is_free, period_s = np.isin(AXES, asked["axes"]), float(asked["period_s"])
        return WrenchLimiter(limits, rig, workspace, reference, is_free, period_s)

    def _execute(self, command: ArmCommand) -> ArmReply:
        guard, long = self._guard, self._long
        match command.verb:
            case "read":
                pass
            case "command" | "move_by" | "exert" | "hold" if long.doing:  # That has the arm.
                pass
            case "command" | "move_by" | "exert":
                self._move(command)
            case "hold":
                guard.targets.hold()
            case "recover":
                long.start("engaging the arm", self._engagement.engage)
            case "resume" if self._arming.only_idle and not long.doing:
                self._arming.grant()
                log("Armed from the console.")
                long.start("engaging the arm", self._engagement.engage)
            case "resume":
                long.error = None  # An older error would look like this command's.
            case "task_gains":
                long.start("setting gains", lambda: self._use_gains("task"))
            case "reset_gains":
                long.start("setting gains", lambda: self._use_gains("reset"))
            case "wrench_gains":
                long.start("setting gains", lambda: self._use_gains("wrench"))
            case "home":
                long.start("homing", self._home_for_actor)
            case "stop_homing":
                if long.doing == "homing":
                    long.abort("the actor stopped the homing.")
            case "open" | "close":
                if guard.fault is None:
                    self._gripper.move(closed=command.verb == "close")
            case "leave":
                self._dismiss("the actor left")
            case _:
                return HandshakeError(f"it knows no command '{command.verb:.20}'")
        return self._report()

    def _move(self, command: ArmCommand) -> None:
        numbers, size = command.numbers, 7 if command.verb == "command" else 6
        try:
            if numbers is None or numbers.shape != (size,) or not np.all(np.abs(numbers) < _HUGE):
                raise ValueError
            if command.verb == "command":
                self._guard.command(Pose.from_array(numbers))
            elif command.verb == "exert":
                self._guard.exert(numbers.astype(float))
            else:
                self._guard.move_by(numbers.astype(float))
        except ValueError:  # Also for a quaternion of length 0.
            self._guard.trip(Fault("a target that is not a finite pose was refused"))

    async def _use_gains(self, purpose: Purpose) -> None:
        self._guard.targets.hold()
        try:
            if self._guard.fault is None:  # After a fault, engaging sets the gains.
                await self._robot.controller.set_gains(self._robot.rig.gains(purpose))
        except RobotRlError:
            self._guard.trip(Fault("the controller's gains are unknown"))
            raise

    def _report(self) -> Report:
        state, fault, doing = self._robot.readings.state, self._guard.fault, self._long.doing
        if self._arming.is_awaited and self._arming.needed_because:
            doing = f"waiting for `arm` at its terminal ({self._arming.needed_because})"
        return Report(
            state=state.as_array() if state else None,
            state_is_fresh=not self._robot.readings.trouble(),
            fault=fault.reason if fault else None,
            fault_is_terminal=bool(fault and fault.terminal),
            doing=doing,
            error=str(self._long.error) if self._long.error else None,
            error_is_input=isinstance(self._long.error, InputError),
            gripper_moving=self._gripper.is_moving,
            gripper_error=self._gripper.error,
            gripper_closed=self._gripper.is_closed,
            gripper_opening=self._gripper.opening(),
        )

    def _do_housekeeping(self) -> None:
        self._gripper.listen()
        if self._long.doing:
            self._busy_at_s = time.monotonic()
        if self._long.doing or not self._guard.targets.holding:
            self._has_actor()  # A killed actor's connection closes at once.
        watchdog_s = self._robot.bridge.watchdog_s
        if self._long.doing == "homing" and time.monotonic() - self._actor_heard_at_s > watchdog_s:
            self._long.abort(f"the actor was silent for {watchdog_s:g} s during homing.")
        pause_s = self._robot.bridge.pause_s
        still_s = min(self._guard.still_for_s, time.monotonic() - self._busy_at_s)
        if self._robot.rig.real and self._actor and still_s > pause_s:
            self._guard.disarm(f"the arm has stood for over {pause_s:g} s", only_idle=True)
        for line in self._terminal.lines():
            self._handle_line(line)

    def _handle_line(self, word: str) -> None:
        match word:
            case "arm" if self._arming.is_awaited:
                self._arming.grant()
                log("Armed.")
            case "arm":  # An early `arm` is not remembered.
                log("Nothing is waiting to be armed.")
            case "home" if self._has_actor() or self._long.doing:
                log("The arm is in use. Stop the actor first.")
            case "home":
                self._long.start("homing for the operator", self._home_for_operator)
            case "open" | "close":
                self._gripper.move(closed=word == "close")
            case _:  # Any other line pauses, since a hurried key press means stop.
                self._guard.disarm("the operator paused")
                self._gripper.drop_request()
                if self._long.doing in ("homing", "homing for the operator"):
                    self._long.abort("the operator paused the homing.")
                log(f"Paused. {_WORDS}")

    async def _home_for_actor(self) -> None:
        require_homing(self._robot, self._is_cell_given)
        await home(self._robot, self._guard)

    async def _home_for_operator(self) -> None:
        require_homing(self._robot, self._is_cell_given)
        self._guard.limit_to_workcell(self._robot.state().pose.rotation)
        self._arming.grant()
        try:
            await self._engagement.engage()
            await home(self._robot, self._guard)
        finally:
            self._guard.trip(Fault("no actor has joined"))
        log("The arm is home.")

    def _has_actor(self) -> bool:
        if self._actor and not self._link.is_connected(self._actor):
            self._dismiss("the actor is gone")
        return self._actor is not None

    def _dismiss(self, reason: str) -> None:
        if self._actor:
            self._actor = None
            self._guard.trip(Fault(reason))
            self._long.cancel()
            self._gripper.drop_request()
