"""The actor's end of the bridge: an `Arm` that is in another process."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from robot_rl.controllers.bridge.ros import crisp
from robot_rl.controllers.safety import Guarded
from robot_rl.core.errors import InputError, Interrupted, RobotRlError, Stopped
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.log import log
from robot_rl.core.protocols import ArmState, Fault, GripperState, Purpose
from robot_rl.settings.compatibility import bridge_limits
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import ArmCommand, Identity, Join, NotYet, Probe, Report
from robot_rl.transport.messages import HandshakeError

_POLL_S = 0.005
_QUIET_S = 1.0  # A shorter wait is not worth a message.
_NOWHERE = np.array([0.0, 0, 0, 0, 0, 0, 1, *[0] * 12])


class RemoteArm(Guarded, AbstractContextManager["RemoteArm"]):
    """An arm behind a bridge. A lost bridge is a fault, so a control step's calls never raise."""

    real: bool
    sim_address: str | None

    def __init__(
        self,
        rig: RigSettings,
        task: TaskSettings,
        stop: Callable[[], bool] = lambda: False,
        *,
        is_second: bool = False,
    ) -> None:
        """`stop` ends a wait with `Stopped`."""
        self._rig, self._stop = rig.of_second_arm() if is_second else rig, stop
        self._bridge, _ = self._rig.on_ros()
        own, self._named = task.arms[is_second], "The second bridge" if is_second else "The bridge"
        reference_xyzw = np.array(own.reset.quaternion_xyzw)
        limits, of_bridge = as_tree(own.limits), bridge_limits(as_tree(rig))
        # This rig's top speed may be lower than the bridge's.
        for name, leash in zip(("leash_m", "leash_rad"), rig.leash_at_top_speed(), strict=True):
            limits[name] = min(limits[name], leash)
        wrenches: dict | None = None
        if task.wrench:
            wrenches = {"limits": vars(task.wrench), "axes": task.axes, "period_s": task.period_s}
            wrenches["gains"] = as_tree(rig.wrench_gains)
        self._request = Join(rig.agreed(), limits, reference_xyzw, own.gripper, of_bridge, wrenches)
        self._state = _arm_state(_NOWHERE, Fault("the bridge has not reported yet"))
        self.state_is_fresh = self.gripper_moving = False
        self.gripper_error: str | None = None
        self.bridge_is: str | None = None  # What the bridge is busy with, if that takes long.
        self._joined = False
        self._purpose: Purpose = "task"
        self._link = Client(self._bridge.address, self._bridge.keys)
        if not is_second:
            crisp.tell_of_softened_gains(rig)
        try:
            self._join()
        except BaseException:
            self._link.close()
            raise

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnects. The arm holds, and another actor may join the bridge."""
        self._send("leave")
        self._joined = False
        self._link.close()

    def read(self) -> ArmState:
        self._send("read")
        return self._state

    def command(self, target: Pose) -> None:
        self._send("command", target.as_array())

    def move_by(self, offset: np.ndarray) -> None:
        self._send("move_by", np.asarray(offset, float))

    def exert(self, wrench: np.ndarray) -> None:
        self._send("exert", np.asarray(wrench, float))

    def hold(self) -> None:
        self._send("hold")

    def recover(self) -> None:
        while not self._run("recover"):
            self._join()
        if not self.real and isinstance(found := self._ask(Probe()), Identity):
            self.sim_address = found.sim_address

    def resume(self) -> None:
        """Re-arms from the console, but only an arm that was disarmed for being idle."""
        if self.read().fault and self._run("resume") and not self._state.fault:
            self.use_gains(self._purpose)

    def use_gains(self, purpose: Purpose) -> None:
        self._purpose = purpose
        self._run(f"{purpose}_gains")

    def home(self, must_stop: Callable[[], bool] = lambda: False) -> None:
        """Retracts, then moves the joints to the rig's home posture."""
        try:
            if not self._run("home", must_stop):
                raise RobotRlError("the bridge was lost during homing.")
        except BaseException:  # Such as Ctrl-C. Stop now, since the actor may exit slowly.
            self._send("stop_homing")
            raise

    def grip(self, closed: bool) -> None:
        """Starts a gripper move. Each `read` updates `gripper_moving` and `gripper_error`."""
        self._send("close" if closed else "open")

    def _join(self) -> None:
        started_s, said = time.monotonic(), None
        while not isinstance(reply := self._ask(self._request), Identity):
            if isinstance(reply, HandshakeError):
                raise InputError(f"the bridge refused this actor: {reply.reason}")
            if why := self._link.turned_away():
                raise InputError(f"the bridge at {self._link.address} refused this actor: {why}")
            reason = f"nothing answers at {self._link.address}. Is `robot-rl bridge` running?"
            reason = reply.reason if isinstance(reply, NotYet) else reason
            if time.monotonic() - started_s > self._bridge.wait_s:
                raise RobotRlError(
                    f"gave up on the bridge after {self._bridge.wait_s:g} s: {reason}"
                )
            if reason != said:
                log(f"Waiting for the bridge: {(said := reason)}")
            self._wait(0.1)
        self._joined, self.sim_address = True, reply.sim_address
        self.real = self._rig.real or reply.sim_address is None
        if self._rig.real and reply.sim_address:
            log(f"rig={self._rig.name} is a real one, but its bridge is driving the simulator.")

    def _run(self, verb: str, must_stop: Callable[[], bool] = lambda: False) -> bool:
        """Sends a long command and waits for its end. Returns False if the bridge is lost first."""
        started_s, report = time.monotonic(), self._send(verb)
        is_stopped = False
        while report and report.doing:
            if report.doing != self.bridge_is and time.monotonic() - started_s > _QUIET_S:
                self.bridge_is = report.doing
                log(f"{self._named} is {report.doing}.")
            self._wait(_POLL_S)
            is_stopped = is_stopped or must_stop()
            report = self._send("stop_homing" if is_stopped else "read")
        self.bridge_is = None
        if is_stopped:
            raise Interrupted("homing was stopped")
        if report and report.error:
            raise (InputError if report.error_is_input else RobotRlError)(report.error)
        return report is not None

    def _send(self, verb: str, numbers: np.ndarray | None = None) -> Report | None:
        if not self._joined:
            return None
        report = self._ask(ArmCommand(verb, numbers))
        if not isinstance(report, Report):
            self._joined = self.state_is_fresh = False
            cause = getattr(report, "reason", "it stopped answering")
            lost = Fault(f"the bridge is lost: {cause}")
            self._note(dataclasses.replace(self._state, fault=lost))
            return None
        fault = Fault(report.fault, report.fault_is_terminal) if report.fault else None
        self.state_is_fresh = report.state_is_fresh
        if verb != "leave":
            state = _arm_state(_NOWHERE if report.state is None else report.state, fault)
            if (opening := report.gripper_opening) is not None:
                gripper = GripperState(opening, report.gripper_closed, report.gripper_moving)
                state = dataclasses.replace(state, gripper=gripper)
            self._note(state)
        if report.gripper_error and report.gripper_error != self.gripper_error:
            log(f"Gripper: {report.gripper_error}")
        self.gripper_moving, self.gripper_error = report.gripper_moving, report.gripper_error
        return report

    def _ask(self, request: Join | Probe | ArmCommand) -> object:
        return self._link.ask(request, self._bridge.reply_s)

    def _note(self, state: ArmState) -> None:
        if state.fault and not self._state.fault:
            log(f"Fault: {state.fault.reason}.")
        self._state = state

    def _wait(self, duration_s: float) -> None:
        if self._stop():
            raise Stopped
        time.sleep(duration_s)


def _arm_state(numbers: np.ndarray, fault: Fault | None) -> ArmState:
    linear, angular, force, torque = numbers[7:].reshape(4, 3)
    return ArmState(
        Pose.from_array(numbers[:7]), Twist(linear, angular), Wrench(force, torque), fault
    )
