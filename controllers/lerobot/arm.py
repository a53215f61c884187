"""Stiff position servos behind the `Arm` protocol, with the limits that they need."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.lerobot.following import Following
from robot_rl.controllers.lerobot.gripper import ServoGripper
from robot_rl.controllers.lerobot.kinematics import Kinematics, bounded
from robot_rl.controllers.lerobot.servos import Servos
from robot_rl.controllers.safety import require_finite, require_in_workcell
from robot_rl.core.errors import InputError, Interrupted, RobotRlError
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.log import log
from robot_rl.core.protocols import ArmState, Fault, Purpose
from robot_rl.settings.schema.rig import RigSettings

_MAX_STEP_S = 0.1  # However long the last goal is ago, a step is at most this time's worth.
_HOLD_SLACK_RAD = 0.03  # A hold leaves a goal this near alone, or the arm would sag at each one.
_PAST_LIMIT_RAD = 0.3  # A calibrated range is seldom just the URDF's.
_TOLERANCE_M, _JOINT_RADIUS_M = 0.001, 0.02
_SAG_RATE_HZ, _SAG_DEADBAND_RAD, _AT_REST_S = 3.0, 0.003, 0.15
_SETTLE_STEP_S, _SETTLE_STEPS, _RETRY_STEPS = 0.05, 20, 40
_VELOCITY_S = 0.05  # Encoders are coarse, so a shorter difference would be mostly noise.


class ServoArm:
    """A servo's goal is where its joint should be, plus the sag that was learned in resets."""

    following: Following
    _wanted_rad: np.ndarray  # Where the joints should be.
    _sent_at_s: float

    def __init__(
        self,
        servos: Servos,
        kinematics: Kinematics,
        rig: RigSettings,
        arming: DirectArming | None,
        held_goals: Mapping[str, float] | None = None,
        now_s: Callable[[], float] = time.monotonic,
        wait: Callable[[float], None] = time.sleep,
    ) -> None:
        assert rig.lerobot and rig.limits
        self.real, self.servos, self.kinematics, self.settings = (
            rig.real,
            servos,
            kinematics,
            rig.lerobot,
        )
        self._workcell, self._stale_s, self._arming = rig.limits, rig.direct_stale_s, arming
        self.now_s, self._wait = now_s, wait
        self._purpose: Purpose = "task"
        self.start_afresh({f"{name}.pos": goal for name, goal in (held_goals or {}).items()})

    def start_afresh(self, held_goals: Mapping[str, float] | None = None) -> None:
        """Takes the arm as it stands, and sends nothing."""
        try:
            self.joints_rad, position = self.servos.read()
        except Interrupted as error:
            raise InputError(f"{error}.") from None
        goals_rad, goal = (
            self.servos.decoded(held_goals) if held_goals else (self.joints_rad, position)
        )
        self.gripper = ServoGripper(self.settings.gripper, goal) if self.settings.gripper else None
        self.sag_rad = self._bounded_sag(goals_rad - self.joints_rad)
        self._poses = deque([(self.now_s(), self.kinematics.pose(self.joints_rad))])
        self._fault: Fault | None = None
        self.is_engaged = False
        self._take_measured_as_wanted()
        self._state = self._measured(position)

    @property
    def awaits_arming(self) -> bool:
        return bool(self._arming and self._arming.is_awaited)

    @property
    def state_is_fresh(self) -> bool:
        return self._is_readable and not self.following.is_stale

    def require_at_rest(self) -> None:
        """Checks, before any motion, that the readings fit the URDF and the workcell."""
        pose, kinematics = self.read().pose, self.kinematics
        past_rad = np.abs(
            self.joints_rad - self.joints_rad.clip(kinematics.low_rad, kinematics.high_rad)
        )
        if past_rad[worst := past_rad.argmax()] > _PAST_LIMIT_RAD:
            raise InputError(
                f"{self.servos.joints[worst]} reads {self.joints_rad[worst]:.2f} rad, far outside "
                "the URDF's limits. Check rig.lerobot.units, the URDF and the calibration."
            )
        require_in_workcell(pose, self._workcell)

    def read(self) -> ArmState:
        if self._arming and self._arming.hears_pause():
            self._trip(Fault("the operator paused"))
        try:
            self.joints_rad, position = self.servos.read()
            self._state, self._is_readable = self._measured(position), True
            if not self._fault and (fault := self.following.fault(self.joints_rad, self.now_s())):
                self._trip(fault)
        except Interrupted as error:
            self._is_readable = False
            self._trip(Fault(str(error)))
        return dataclasses.replace(self._state, fault=self._fault)

    def command(self, target: Pose) -> None:
        require_finite(target, self.hold)
        if self._fault:
            return
        if not self.is_engaged:
            self.recover()  # The target is dropped, since it predates the wait for arming.
            return
        step_s = min(_MAX_STEP_S, self.now_s() - self._sent_at_s)
        if max(target.distance_to(self._state.pose)) > 1e-6:  # The measured pose means: stay.
            self._want(self._step_towards(target, step_s))
        if self._purpose == "reset":
            self._learn_sag(step_s)
        self._is_holding = False
        self._send()

    def hold(self) -> None:
        """Also if the reading is stale: the arm may be stuck, and must not go on pushing."""
        if self.is_engaged and self._is_readable and not self._is_holding:
            self._is_holding = True
            lead_rad = bounded(self._wanted_rad - self.joints_rad, _HOLD_SLACK_RAD)
            self._want(self.joints_rad + lead_rad)
            self._send()

    def grip(self, closed: bool) -> None:
        if not (self.is_engaged or self.awaits_arming):
            self.recover()
        if self.gripper and self.is_engaged and not self._fault:
            self.gripper.grip(closed, self.now_s())
            self._send()

    def recover(self) -> None:
        if self._arming:
            self._arming.wait()
        self._require_readable()
        if self._arming and not self._arming.is_armed:  # Paused again meanwhile.
            return
        if not self.is_engaged:
            self.require_at_rest()  # Again, as the wait may have been long.
        if self._fault or not self.is_engaged:
            self._fault = None
            self._take_measured_as_wanted()
        if not self.is_engaged:
            self.is_engaged = True
            self._settle()

    def use_gains(self, purpose: Purpose) -> None:
        """The servos' gains stay. Only resets learn the sag, which makes the arm hunt a little."""
        self.hold()
        self._purpose = purpose

    def _step_towards(self, target: Pose, step_s: float) -> np.ndarray:
        workcell, before_rad = self._workcell, self._wanted_rad
        target = Pose(target.position_m.clip(workcell.low_m, workcell.high_m), target.rotation)
        near = self.setpoint.towards(
            target, workcell.speed_m_s * step_s, workcell.speed_rad_s * step_s
        )
        step_rad = self.kinematics.solve(near, before_rad) - before_rad
        after_rad = before_rad + bounded(step_rad, self.settings.joint_speed_rad_s * step_s)
        is_safe = self._trespass_m(after_rad) <= np.maximum(
            _TOLERANCE_M, self._trespass_m(before_rad)
        )
        return after_rad if is_safe.all() else before_rad

    def _trespass_m(self, joints_rad: np.ndarray) -> np.ndarray:
        """How far the tool is outside the workcell, and how far a joint is in the table."""
        tool_m, workcell = self.kinematics.pose(joints_rad).position_m, self._workcell
        outside_m = np.linalg.norm(tool_m - tool_m.clip(workcell.low_m, workcell.high_m))
        clear_m = self.kinematics.lowest_joint_m(joints_rad) - self.settings.table_m
        return np.array([outside_m, _JOINT_RADIUS_M - clear_m])

    def _want(self, joints_rad: np.ndarray) -> None:
        if np.abs(joints_rad - self._wanted_rad).max() > _SAG_DEADBAND_RAD:
            self._moved_at_s = self.now_s()
        self._wanted_rad, self.setpoint = joints_rad, self.kinematics.pose(joints_rad)

    def _take_measured_as_wanted(self) -> None:
        self._wanted_rad, self.setpoint = self.joints_rad, self.kinematics.pose(self.joints_rad)
        self._moved_at_s = self._sent_at_s = self.now_s()
        self._is_holding = self._is_readable = True
        max_error_rad = self.settings.following_error_rad
        self.following = Following(self.servos.joints, max_error_rad, self._stale_s)

    def _learn_sag(self, step_s: float) -> None:
        if self.now_s() - self._moved_at_s >= _AT_REST_S:
            error_rad = self._wanted_rad - self.joints_rad
            change_rad = _SAG_RATE_HZ * step_s * error_rad * (np.abs(error_rad) > _SAG_DEADBAND_RAD)
            self.sag_rad = self._bounded_sag(self.sag_rad + change_rad)

    def _bounded_sag(self, sag_rad: np.ndarray) -> np.ndarray:
        """Something in the way looks like sag too."""
        return sag_rad.clip(-self.settings.following_error_rad, self.settings.following_error_rad)

    def _settle(self) -> None:
        for _ in range(_SETTLE_STEPS):
            self._send()
            self._wait(_SETTLE_STEP_S)
            if self.read().fault:
                return
            self._learn_sag(_SETTLE_STEP_S)

    def _send(self) -> None:
        kinematics, wanted_rad, self._sent_at_s = self.kinematics, self._wanted_rad, self.now_s()
        low, high = (
            np.minimum(kinematics.low_rad, wanted_rad),
            np.maximum(kinematics.high_rad, wanted_rad),
        )
        self.following.note_goal(wanted_rad, self._sent_at_s)
        try:
            self.servos.write(
                (wanted_rad + self.sag_rad).clip(low, high),
                self.gripper.goal if self.gripper else 0,
            )
        except Interrupted as error:
            self._is_readable = False
            self._trip(Fault(str(error)))

    def _measured(self, gripper_position: float) -> ArmState:
        now_s, pose, poses = self.now_s(), self.kinematics.pose(self.joints_rad), self._poses
        while len(poses) > 1 and now_s - poses[1][0] >= _VELOCITY_S:
            poses.popleft()
        twist = -pose.offset_to(poses[0][1]) / max(now_s - poses[0][0], _VELOCITY_S)
        poses.append((now_s, pose))
        gripper = self.gripper.state(gripper_position, now_s) if self.gripper else None
        return ArmState(pose, Twist(twist[:3], twist[3:]), Wrench(*np.zeros((2, 3))), None, gripper)

    def _require_readable(self) -> None:
        for _ in range(_RETRY_STEPS):
            fault = self.read().fault
            if self._is_readable:
                return
            self._wait(_SETTLE_STEP_S)
        raise RobotRlError(
            f"{fault and fault.reason}. The arm stays at its last goal. Check its cables, and run "
            "the command again."
        )

    def _trip(self, fault: Fault) -> None:
        if self._fault is None:
            self._fault, self._is_holding = fault, False
            self.hold()
            log(f"Fault: {fault.reason}.")
