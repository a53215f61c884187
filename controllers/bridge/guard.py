"""The bridge's safety checks, applied to every target and, in every cycle, to the arm's state.

A fault holds the arm at one pose until `engagement` clears it.
"""

import asyncio
import contextlib
import dataclasses
import math
import time

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.bridge.arming import Arming
from robot_rl.controllers.bridge.recovery import Recovery
from robot_rl.controllers.bridge.ros.franka import Mode
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.bridge.targets import Targets
from robot_rl.controllers.safety import SafeArm, overspeed
from robot_rl.controllers.wrench_limiter import RENEW_S, WrenchLimiter
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import Fault
from robot_rl.settings.schema.task import LimitSettings

_SLOW_CHECKS_EVERY_S = 0.05
_BACK_OFF_M_S, _BACK_OFF_STEP_S, _BACK_OFF_SETTLE_S = 0.05, 0.02, 2.0
_OPERATOR_STOPS = {
    Mode.USER_STOPPED: "the user stop is down",
    Mode.GUIDING: "the arm is being guided",
}
_COASTING_S = 1.0  # After a wrench, the tool may be this long over the speed limit for steps.
_ANY_TURN_RAD = (math.pi,) * 3


class Guard:
    def __init__(self, robot: Robot, arming: Arming) -> None:
        self._robot, self._arming = robot, arming
        self.targets = Targets(robot)
        self.recovery = Recovery(robot, robot.franka, arming) if robot.franka else None
        self._commanded_at_s = self._slow_checks_at_s = time.monotonic()
        self._exerted_at_s = -math.inf
        self._was_fresh, self._mode = False, Mode.OTHER
        self._had_watchdog = self._may_back_out = False
        self._switching_off: asyncio.Task[None] | None = None
        self.limit_to_workcell(Rotation.identity())

    @property
    def fault(self) -> Fault | None:
        return self._arm.fault

    @property
    def still_for_s(self) -> float:
        return time.monotonic() - self._commanded_at_s

    def limit_to_workcell(self, reference: Rotation) -> None:
        own = self._robot.bridge.limits
        limits = own.low_m, own.high_m, _ANY_TURN_RAD, own.leash_m, own.leash_rad, own.force_n
        self.limit_to(LimitSettings(*limits), reference)

    def limit_to(
        self, limits: LimitSettings, reference: Rotation, limiter: WrenchLimiter | None = None
    ) -> None:
        """Applies a task's limits, which must be within the workcell's. Disengages the arm."""
        limits.require_within(self._robot.bridge.limits)
        leash_m, leash_rad = self._robot.rig.leash_at_top_speed()
        limits = dataclasses.replace(
            limits, leash_m=min(limits.leash_m, leash_m), leash_rad=min(limits.leash_rad, leash_rad)
        )
        self._leash = limits.leash_m, limits.leash_rad
        self._arm, self._limiter = SafeArm(self.targets, limits, reference), limiter
        self._arm.trip(Fault("the arm is not engaged"))

    def command(self, target: Pose) -> None:
        if self._may_move():
            self._arm.command(target)

    def move_by(self, offset: np.ndarray) -> None:
        """Executes one action of a policy or a teleoperator."""
        self._may_back_out = False
        if self._may_move():
            self._arm.move_by(offset)

    def exert(self, wrench: np.ndarray) -> None:
        """Executes one wrench action."""
        self._may_back_out = False
        if self._limiter is None:
            self.trip(Fault("a wrench was refused, since the task has no wrench actions"))
        elif self._may_move():
            if not self.targets.is_exerting:
                self._limiter.begin(self.targets.read().pose)
            self._limiter.want(wrench, time.monotonic())
            self._renew_wrench()

    def command_with_posture(self, target: Pose, posture_rad: np.ndarray) -> None:
        """Sends a homing target. The leash applies but the task's box does not."""
        if self._may_move():
            measured = self.targets.read().pose
            self.targets.command(measured.towards(target, *self._leash), posture_rad)

    def room_behind_m(self, wanted_m: float) -> float:
        """Returns how much of a move back along the tool's axis the workspace allows."""
        pose = self.targets.read().pose
        behind = pose.moved(np.array([0, 0, -wanted_m, 0, 0, 0]))
        return -pose.offset_to(self._arm.clip(behind))[2]

    async def back_off(self, distance_m: float, slack_m: float) -> None:
        """Moves the tool back along its axis, to within `slack_m`. A negative move is forwards."""
        start = self.targets.read().pose
        goal = start.moved(np.array([0, 0, -distance_m, 0, 0, 0]))
        speed_m_s = min(_BACK_OFF_M_S, self._robot.bridge.limits.speed_m_s)
        started_s, moved_m = time.monotonic(), 0.0
        try:
            while moved_m < abs(distance_m) - slack_m:
                elapsed_s = time.monotonic() - started_s
                if self.fault:
                    raise RobotRlError(f"the arm could not back off: {self.fault.reason}.")
                if elapsed_s > abs(distance_m) / speed_m_s + _BACK_OFF_SETTLE_S:
                    raise RobotRlError(
                        f"the arm moved {max(0.0, moved_m) * 1e3:.0f} mm when told to back off by "
                        f"{abs(distance_m) * 1e3:.0f} mm. It is stuck, or at the edge of its "
                        "limits."
                    )
                self.command(start.towards(goal, speed_m_s * elapsed_s, 0))
                await asyncio.sleep(_BACK_OFF_STEP_S)
                moved_m = -np.sign(distance_m) * start.offset_to(self.targets.read().pose)[2]
        finally:
            self.targets.hold()

    def trip(self, fault: Fault) -> None:
        if self.fault is None:
            self._arm.trip(fault)
            log(f"Holding: {fault.reason}.")

    def disarm(self, because: str, only_idle: bool = False) -> None:
        self._arming.require(because, only_idle)
        self.trip(Fault(because))

    def release(self) -> None:
        self._arm.recover()
        self._may_back_out = True
        self._commanded_at_s = time.monotonic()

    async def supervise(self) -> None:
        """Runs one cycle of checks."""
        self._robot.readings.refresh()
        trouble = self._robot.readings.trouble()
        went_silent, self._was_fresh = trouble and self._was_fresh, not trouble
        if trouble:
            self.targets.hold()
            if went_silent and await self._stopped_itself():
                self._on_stop()
            self.trip(Fault(trouble))
        elif self.fault is None:
            self._check_motion()
        if time.monotonic() - self._slow_checks_at_s > _SLOW_CHECKS_EVERY_S:
            self._slow_checks_at_s = time.monotonic()
            self._check_mode()
            self._check_publisher()
            self._check_controller()

    def _check_motion(self) -> None:
        settings = self._robot.bridge
        twist = self._arm.read().twist  # Reading checks the force.
        if self.fault:
            log(f"Holding: {self.fault.reason}.")
        since_wrench_s = time.monotonic() - self._exerted_at_s
        limiter = self._limiter if since_wrench_s < _COASTING_S else None
        if fault := overspeed(twist, limiter.limits if limiter else settings.limits):
            self.trip(fault)
        self._check_wrench()
        self._check_silence()
        if self.targets.is_exerting and since_wrench_s >= RENEW_S:
            self._renew_wrench()

    def _renew_wrench(self) -> None:
        assert self._limiter
        self._exerted_at_s = time.monotonic()
        joints = self._robot.readings.joints_rad, self._robot.readings.joints_rad_s
        self.targets.feed_forward(
            *self._limiter.output(self.targets.read(), *joints, self._exerted_at_s)
        )

    def _check_wrench(self) -> None:
        """Faults on a wrench of exactly zero, which would disable the force limit.

        A Franka reports that near a singularity. A reset or homing may still move the arm out.
        """
        if self._robot.readings.is_wrench_zero and self._robot.franka:
            if not self._may_back_out:
                self.trip(Fault("the robot reports no force at all, as it does near a singularity"))
        else:
            self._may_back_out = False

    def _may_move(self) -> bool:
        """Whether a target may be sent. It rechecks, as the watchdog may have stopped the arm."""
        self._check_silence()
        self._check_wrench()
        if self.fault is None:
            self._commanded_at_s = time.monotonic()
        return self.fault is None

    def _check_silence(self) -> None:
        watchdog_s = self._robot.bridge.watchdog_s
        if not self.targets.holding and self.still_for_s > watchdog_s:
            self.trip(Fault(f"the actor sent no target for {watchdog_s:g} s"))

    def _check_mode(self) -> None:
        before, self._mode = self._mode, self._robot.mode()
        if self._mode in _OPERATOR_STOPS:
            self.disarm(_OPERATOR_STOPS[self._mode])
        elif self._mode == Mode.REFLEX and before in (Mode.IDLE, Mode.MOVE):
            self._on_stop()

    def _check_publisher(self) -> None:
        robot = self._robot
        has_failed = self.targets.watchdog.has_failed()
        if has_failed and (self.fault is None or self._had_watchdog):
            self._switch_off_because("the bridge's watchdog process has failed")
        for topic in robot.command_topics:
            if self.fault is None and robot.node.count_publishers(topic) > 1:
                self._switch_off_because(f"another node publishes {topic}")
        self._had_watchdog = self.targets.is_started and not has_failed

    def _check_controller(self) -> None:
        robot, readings = self._robot, self._robot.readings
        if self.fault:
            return
        if readings.controller_pose.age_s - readings.pose.age_s > robot.bridge.stale_s:
            if robot.ros.controller.pose_broadcaster is None:
                # A UR's driver stops the controller at a safety stop, and restarts it unasked.
                self.disarm(f"{robot.controller.name} has stopped")
            self.trip(Fault(f"the controller's pose is silent on {readings.controller_pose.topic}"))
        elif not readings.model_offset.update():
            self.trip(Fault("the robot's and the controller's tool frames have come apart"))

    def _switch_off_because(self, reason: str) -> None:
        """Deactivates the controller, for when a hold would be lost or overwritten."""
        self.trip(Fault(reason))
        self._switching_off = asyncio.create_task(self._switch_off())

    async def _switch_off(self) -> None:
        try:
            await self._robot.controller.switch([self._robot.controller.name], active=False)
        except RobotRlError as error:
            log(f"The controller could not be switched off: {error} Use the emergency stop.")

    async def _stopped_itself(self) -> bool:
        """Whether the robot stopped itself. The actor waits, so its episode gets the true cause."""
        if self.recovery:
            with contextlib.suppress(asyncio.TimeoutError, RobotRlError):
                timeout_s = self._robot.bridge.diagnosis_s
                return await asyncio.wait_for(self.recovery.has_stopped(), timeout_s)
        return False

    def _on_stop(self) -> None:
        self.trip(Fault("the robot stopped itself, by a reflex or the user stop", terminal=True))
        if self.recovery:
            self.recovery.on_stop()
