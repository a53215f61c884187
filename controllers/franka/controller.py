"""Runs franky's Cartesian impedance controller, whose 1 kHz loop is C++, and watches over it."""

import math
import time
from typing import Any

import franky
import numpy as np

from robot_rl.controllers.safety import overspeed
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState, Fault, Purpose
from robot_rl.settings.schema.rig import RigSettings

_ELBOW_DAMPING_NM_S_RAD, _ELBOW_MAX_NM = 6.0, 3.0
_HOMING_RAD_S, _MAX_HOMING_STIFFNESS_NM_RAD = 0.2, 30.0
_STOPS = {
    franky.RobotMode.Reflex: "the robot stopped itself with a reflex",
    franky.RobotMode.UserStopped: "the user stop is pressed",
    franky.RobotMode.Guiding: "the arm is being guided by hand",
    franky.RobotMode.Other: "the robot is locked, or not in execution mode",
}


class Controller:
    """Call `tick` every few milliseconds. Nothing moves until `recover`."""

    def __init__(self, rig: RigSettings) -> None:
        assert rig.franka and rig.limits
        self._rig, self._settings, self._limits = rig, rig.franka, rig.limits
        realtime = (
            franky.RealtimeConfig.Enforce if rig.franka.realtime else franky.RealtimeConfig.Ignore
        )
        self._robot = franky.Robot(rig.franka.host, realtime_config=realtime)
        self._tracker: Any = None
        self._purpose: Purpose = "task"
        self.fault: Fault | None = None
        self.is_stopped = self._has_felt = self._is_homing = False
        self._commanded_s: float | None = None  # None while it holds.
        self._raw, self._heard_s = self._robot.state, time.monotonic()
        self._allowed_n = self._limits.force_n
        if self._raw.robot_mode == franky.RobotMode.Idle:  # The resting force depends on it.
            self._configure()
        self.tick()

    @property
    def home(self) -> Pose:
        frame, raw = franky.Frame.EndEffector, self._raw
        return _pose(self._robot.model.pose(frame, self._settings.home_rad, raw.F_T_EE, raw.EE_T_K))

    @property
    def from_home_rad(self) -> float:
        return float(np.abs(self._raw.q - self._settings.home_rad).max())

    @property
    def time_s(self) -> float:
        return self._raw.time.to_sec()

    def tick(self) -> None:
        before_s, self._raw = self.time_s, self._robot.state
        self.state, now_s = self._measured(), time.monotonic()
        if self.time_s != before_s:
            self._heard_s = now_s
        self._notice_stop()
        if self._tracker is None:
            return
        if fault := self._fault(now_s):
            self.fault = self.fault or fault
        if self.fault or now_s - (self._commanded_s or now_s) > self._settings.watchdog_s:
            self.hold()
        weight = 1 - math.exp((before_s - self.time_s) / self._rig.impedance.target_filter_s)
        self._filtered: Pose = self._filtered.moved(weight * self._filtered.offset_to(self._target))
        self._tracker.set_target(
            franky.Affine(self._filtered.position_m, self._filtered.rotation.as_quat())
        )

    def command(self, target: Pose, is_homing: bool) -> None:
        if self._tracker and not self.fault:
            self._target = self.state.pose.towards(
                target, self._limits.leash_m, self._limits.leash_rad
            )
            self._commanded_s = time.monotonic()
            self._pull_elbow(is_homing)

    def hold(self) -> None:
        if self._tracker and self._commanded_s is not None:
            self._target = self._filtered = self.state.pose
            self._commanded_s = None
            self._pull_elbow(is_homing=False)

    def use_gains(self, purpose: Purpose) -> None:
        self._purpose = purpose
        if self._tracker:
            self._tracker.set_gains(gains=self._gains())

    def recover(self) -> None:
        """If the robot refuses, as it does while the user stop is down, the fault stays."""
        self.hold()
        try:
            if self._tracker is None:
                if self._raw.robot_mode == franky.RobotMode.Reflex:
                    self._robot.recover_from_errors()
                self._configure()
                self._start()
        except (franky.CommandException, franky.ControlException) as error:
            self.fault, self.is_stopped = Fault(f"the robot refuses: {_first_line(error)}"), True
            return
        self.fault, self.is_stopped = None, False
        # So that the tool can back away from what it presses on.
        self._allowed_n = max(
            self._limits.force_n, float(np.linalg.norm(self.state.wrench.force_n))
        )

    def stop(self) -> None:
        """Hands the arm to the robot's own controller, which keeps it where it is."""
        if self._tracker:
            self._tracker.stop()

    def _configure(self) -> None:
        payload, collision = self._settings.payload, self._settings.collision
        inertia = np.diag(payload.inertia_kg_m2).ravel() * (payload.mass_kg > 0)
        self._robot.set_load(payload.mass_kg, payload.centre_m, inertia.tolist())
        wrench = [collision.force_n] * 3 + [collision.torque_nm] * 3
        self._robot.set_collision_behavior(list(collision.joints_nm), wrench)

    def _start(self) -> None:
        gains, home_rad = self._rig.impedance, np.array(self._settings.home_rad)
        elbow = gains.nullspace_stiffness_nm_rad, _ELBOW_DAMPING_NM_S_RAD, _ELBOW_MAX_NM
        self._target = self._filtered = _pose(self._robot.state.O_T_EE)
        self._tracker = franky.CartesianImpedanceTracker(
            self._robot,
            gains=self._gains(),
            translational_error_clip=np.full(3, gains.error_clip_m),
            rotational_error_clip=np.full(3, gains.error_clip_rad),
            posture_task=franky.PostureTask(home_rad, *elbow),
            max_delta_tau=gains.torque_rate_nm_s / gains.rate_hz,
        )
        self._commanded_s, self._is_homing = None, False

    def _gains(self) -> Any:
        gains = self._rig.gains(self._purpose)
        return franky.CartesianImpedanceGains.isotropic(
            gains.stiffness_n_m, gains.stiffness_nm_rad, gains.damping_n_s_m, gains.damping_nm_s_rad
        )

    def _pull_elbow(self, is_homing: bool) -> None:
        """In homing, as stiff as moves the joints at their top speed against the damping."""
        if is_homing or self._is_homing:
            pulling = _ELBOW_DAMPING_NM_S_RAD * _HOMING_RAD_S / max(self.from_home_rad, 1e-3)
            stiffness = min(pulling, _MAX_HOMING_STIFFNESS_NM_RAD)
            usual = self._rig.impedance.nullspace_stiffness_nm_rad
            self._tracker.set_gains(posture_stiffness=np.full(7, stiffness if is_homing else usual))
        self._is_homing = is_homing

    def _notice_stop(self) -> None:
        cause, detail = _STOPS.get(self._raw.robot_mode), ""
        if self._tracker and not self._robot.is_in_control:
            self._tracker, self._raw = None, self._robot.state
            cause = _STOPS.get(self._raw.robot_mode, "the robot has ended the motion")
            try:
                self._robot.join_motion()
            except franky.ControlException as error:
                detail = f" ({_first_line(error)})"
        if cause and self._tracker is None and not self.is_stopped:
            is_reflex = self._raw.robot_mode == franky.RobotMode.Reflex
            self.fault, self.is_stopped = Fault(cause + detail, terminal=is_reflex), True

    def _fault(self, now_s: float) -> Fault | None:
        force_n, limit_n = float(np.linalg.norm(self.state.wrench.force_n)), self._limits.force_n
        if now_s - self._heard_s > self._rig.direct_stale_s:
            return Fault("the arm's state is stale: the robot has gone silent (rig.stale_s)")
        if force_n <= limit_n:
            self._allowed_n = limit_n
        elif force_n > self._allowed_n:
            return Fault(f"a force of {force_n:.1f} N passed the limit of {limit_n:g} N", True)
        had_felt, self._has_felt = self._has_felt, force_n > 0
        if had_felt and not self._has_felt:
            return Fault("the robot reports no force at all, as it does near a singularity")
        return overspeed(self.state.twist, self._limits)

    def _measured(self) -> ArmState:
        raw, pose = self._raw, _pose(self._raw.O_T_EE)
        twist = self._robot.model.zero_jacobian(franky.Frame.EndEffector, raw) @ raw.dq
        wrench = _pose(raw.EE_T_K).rotation.apply(np.array(raw.K_F_ext_hat_K).reshape(2, 3))
        return ArmState(
            pose, Twist(*pose.rotation.apply(twist.reshape(2, 3), inverse=True)), Wrench(*wrench)
        )


def _pose(affine: Any) -> Pose:
    return Pose.from_array(np.r_[affine.translation, affine.quaternion])


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].removeprefix("libfranka: ").rstrip(".")
