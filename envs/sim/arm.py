"""A torque-driven FR3 in MuJoCo, behind the `Arm` protocol."""

from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.safety import require_finite
from robot_rl.controllers.wrench_limiter import RENEW_S, WrenchLimiter
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState, Purpose
from robot_rl.envs.sim.hand import SimHand
from robot_rl.envs.sim.impedance import ImpedanceLaw, wrench_from_torques
from robot_rl.settings.schema.rig import ImpedanceSettings, RigSettings

SECOND = "second_"  # How the second arm's names begin.
HOME_RAD = np.array([0, 0.1513, 0, -2.398, 0, 2.5494, 0.7854])  # Down, at x = 0.5, z = 0.15 m.
_WRENCH_FILTER_S = 0.02
_HOMING_STIFFNESS_NM_RAD = np.array([600.0, 600, 600, 600, 250, 150, 50])
_HOMING_DAMPING_NM_S_RAD = np.array([50.0, 50, 50, 40, 15, 12, 8])
_HOMING_RAD_S, _HOMING_STEP_S, _HOMING_SETTLE_STEPS, _HOMING_FORCE_N = 0.2, 0.02, 25, 20.0


def fr3_spec() -> mujoco.MjSpec:
    """The arm, its hand and its wrist cameras, for a scene to add to."""
    return mujoco.MjSpec.from_string(Path(__file__).with_name("fr3.xml").read_text("utf-8"))


class SimArm:
    real = False
    _is_exerting = False

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        rig: RigSettings,
        beside: "SimArm | None" = None,
    ) -> None:
        """A scene's second arm is given the first as `beside`, since they step the same physics."""
        model.opt.timestep = 1 / rig.impedance.rate_hz
        self._model, self._data, self._rig, self._gains = model, data, rig, rig.impedance
        self._arms: list[SimArm] = beside._arms if beside else []
        self._arms.append(self)
        prefix = SECOND if beside else ""
        self._tool, base = model.body(f"{prefix}tool").id, model.body(f"{prefix}link0")
        rotation = Rotation.from_quat(base.quat, scalar_first=True)
        self._base = Pose(base.pos.copy(), rotation) if beside else None
        has_hand = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, f"{prefix}left_finger") >= 0
        self.hand = SimHand(model, data, prefix) if has_hand else None
        # Views into MuJoCo's memory, taken once: each lookup costs as much as an array operation.
        joint, motor = model.joint(f"{prefix}joint1"), model.actuator(f"{prefix}joint1").id
        dofs = slice(joint.dofadr[0], joint.dofadr[0] + 7)
        self.joints_rad, self.joints_rad_s = data.qpos[joint.qposadr[0] :][:7], data.qvel[dofs]
        self._torques_nm = data.ctrl[motor:][:7]
        self._torque_limit_nm = model.actuator_ctrlrange[motor:, 1][:7]
        self._position_m, self._wxyz = data.xpos[self._tool], data.xquat[self._tool]
        self._bias_nm, self._gravity_nm = data.qfrc_bias[dofs], data.qfrc_gravcomp[dofs]
        self._constraint_nm = data.qfrc_constraint[dofs]
        whole_jacobian = np.zeros((6, model.nv))
        self._jacobian_halves, self._jacobian = np.split(whole_jacobian, 2), whole_jacobian[:, dofs]
        self._joint_target_rad: np.ndarray | None = None
        self.wrench_error: Callable[[], np.ndarray] = lambda: np.zeros(6)
        self.output_stage: Callable[[np.ndarray], np.ndarray] | None = None  # See `ImpedanceLaw`.
        self.limiter: WrenchLimiter | None = None  # For a task with wrench actions.
        self.braked = False  # While the physics runs on, the joints stay as they are.
        self.restart()

    def restart(self) -> None:
        """Starts the simulation afresh, with the arms at rest in their home posture."""
        mujoco.mj_resetData(self._model, self._data)
        for arm in self._arms:
            if arm.hand:
                arm.hand.restart()
            arm.rest_at(HOME_RAD)

    def rest_at(self, joints_rad: np.ndarray) -> None:
        """Teleports the arm to these joint angles, at rest, and restarts its controller."""
        self.joints_rad[:], self.joints_rad_s[:] = joints_rad, 0
        mujoco.mj_forward(self._model, self._data)
        self._start_controller()

    def command(self, target: Pose) -> None:
        require_finite(target, self.hold)
        self._stop_exerting()
        self._set_target(target)
        self._holding = False

    def set_feed_forward(self, wrench: np.ndarray) -> None:
        """Sets the controller's wrench, along the base's axes, with no limits."""
        if self._base:
            wrench = self._base.rotation.apply(wrench.reshape(2, 3)).ravel()
        self._law.feed_forward = wrench

    def exert(self, wrench: np.ndarray) -> None:
        assert self.limiter
        if not self._is_exerting:
            self.limiter.begin(self.read().pose)
        self.limiter.want(wrench, self._data.time - self._model.opt.timestep / 2)
        self._holding, self._is_exerting = False, True

    def set_posture(self, joints_rad: np.ndarray) -> None:
        """Sets the joint posture that the nullspace term pulls towards."""
        self._law.set_posture(joints_rad)

    def hold(self) -> None:
        self._stop_exerting()
        if not self._holding:
            self._law.set_target(self._world_pose())
        self._holding = True

    def grip(self, closed: bool) -> None:
        assert self.hand
        self.hand.grip(closed)

    def recover(self) -> None:
        """Does nothing: the in-process arm has no faults of its own."""

    def home(self, must_stop: Callable[[], bool] = lambda: False) -> None:
        """Drives the joints home under a joint controller. Contact stops it."""
        steps = int(np.abs(HOME_RAD - self.joints_rad).max() / _HOMING_RAD_S / _HOMING_STEP_S) + 2
        path_rad = np.linspace(self.joints_rad, HOME_RAD, steps)
        try:
            for self._joint_target_rad in [*path_rad, *[HOME_RAD] * _HOMING_SETTLE_STEPS]:
                if must_stop():
                    raise Interrupted("homing was stopped")
                self.advance(_HOMING_STEP_S)
                if np.linalg.norm(self.read().wrench.force_n) > _HOMING_FORCE_N:
                    raise RobotRlError("homing met something.")
        finally:
            self._joint_target_rad = None
            self._start_controller()

    def use_gains(self, purpose: Purpose) -> None:
        self.hold()
        self.set_gains(self._rig.gains(purpose))

    def set_gains(self, gains: ImpedanceSettings) -> None:
        self._gains = gains
        self._law.set_gains(gains)

    def read(self) -> ArmState:
        pose = self._world_pose()
        mujoco.mj_jacBody(self._model, self._data, *self._jacobian_halves, self._tool)
        twist = self._jacobian @ self.joints_rad_s
        # As on the real arm, the wrench is estimated from joint torques, so friction blurs it.
        wrench = wrench_from_torques(self._jacobian, -self._external_nm) + self.wrench_error()
        linear, angular, force, torque = pose.rotation.apply(
            np.concatenate([twist, wrench]).reshape(4, 3), inverse=True
        )
        return ArmState(
            pose.relative_to(self._base) if self._base else pose,
            Twist(linear, angular),
            Wrench(force, torque),
            gripper=self.hand.read() if self.hand else None,
        )

    def advance(self, duration_s: float) -> None:
        """Runs the controllers of all arms and the physics in lockstep."""
        model, data = self._model, self._data
        driven = [arm for arm in self._arms if not arm.braked]
        braked = [(arm, arm.joints_rad.copy()) for arm in self._arms if arm.braked]
        blend = model.opt.timestep / _WRENCH_FILTER_S
        limited = [(arm, arm.limiter) for arm in driven if arm.limiter and arm._is_exerting]
        for cycle in range(round(duration_s / model.opt.timestep)):
            if limited and cycle % round(RENEW_S / model.opt.timestep) == 0:
                for arm, limiter in limited:
                    target, wrench = limiter.output(
                        arm.read(), arm.joints_rad, arm.joints_rad_s, data.time
                    )
                    arm._set_target(target)
                    arm.set_feed_forward(wrench)
            for arm in driven:
                arm._torques_nm[:] = arm._control()
            mujoco.mj_step2(model, data)
            for arm in driven:
                arm._external_nm += blend * (arm._constraint_nm - arm._external_nm)
            for arm, joints_rad in braked:
                arm.joints_rad[:], arm.joints_rad_s[:], arm._torques_nm[:] = joints_rad, 0, 0
            mujoco.mj_step1(model, data)  # Last, so that poses are current for readers.

    def _control(self) -> np.ndarray:
        q, dq, coriolis_nm = self.joints_rad, self.joints_rad_s, self._bias_nm - self._gravity_nm
        if self._joint_target_rad is not None:
            spring_nm = _HOMING_STIFFNESS_NM_RAD * (self._joint_target_rad - q)
            return spring_nm - _HOMING_DAMPING_NM_S_RAD * dq + coriolis_nm
        mujoco.mj_jacBody(self._model, self._data, *self._jacobian_halves, self._tool)
        return self._law.torque_nm(q, dq, self._position_m, self._wxyz, self._jacobian, coriolis_nm)

    def _set_target(self, target: Pose) -> None:
        self._law.set_target(target.placed_in(self._base) if self._base else target)

    def _stop_exerting(self) -> None:
        self._law.feed_forward, self._is_exerting = np.zeros(6), False

    def _start_controller(self) -> None:
        self._law = ImpedanceLaw(
            self._gains,
            self._torque_limit_nm,
            self._world_pose(),
            self.joints_rad,
            self.output_stage,
        )
        self._external_nm = np.zeros(7)
        self._holding, self._is_exerting = True, False

    def _world_pose(self) -> Pose:
        return Pose(self._position_m.copy(), Rotation.from_quat(self._wxyz, scalar_first=True))
