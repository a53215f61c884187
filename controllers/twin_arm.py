"""A torque-driven FR3 in MuJoCo, behind the `Arm` protocol."""

from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.impedance import ImpedanceLaw, wrench_from_torques
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState
from robot_rl.core.rig_settings import ImpedanceSettings, Purpose, RigSettings

_JOINTS = slice(0, 7)
_WRENCH_FILTER_S = 0.02


def fr3_spec() -> mujoco.MjSpec:
    """The arm, its hand and its wrist cameras, for a scene to add to."""
    return mujoco.MjSpec.from_string(Path(__file__).with_name("fr3.xml").read_text("utf-8"))


class TwinArm:
    real = False

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, rig: RigSettings) -> None:
        model.opt.timestep = 1 / rig.impedance.rate_hz
        self._model, self._data, self._rig, self._gains = model, data, rig, rig.impedance
        self._tool = model.body("tool").id
        self._jacobian = np.zeros((6, model.nv))
        self.joints_rad, self.joints_rad_s = data.qpos[_JOINTS], data.qvel[_JOINTS]
        self.restart()

    def restart(self) -> None:
        """Starts the simulation afresh, with the arm at rest in its home posture."""
        mujoco.mj_resetDataKeyframe(self._model, self._data, self._model.key("home").id)
        self.rest_at(self.joints_rad)

    def rest_at(self, joints_rad: np.ndarray) -> None:
        """Puts the arm there at once, under a controller that has just been started."""
        self.joints_rad[:], self.joints_rad_s[:] = joints_rad, 0
        mujoco.mj_forward(self._model, self._data)
        torque_limit_nm = self._model.actuator_ctrlrange[_JOINTS, 1]
        self._law = ImpedanceLaw(self._gains, torque_limit_nm, self._pose(), self.joints_rad)
        self._external_nm = np.zeros(7)
        self._holding = True

    def command(self, target: Pose) -> None:
        if not np.isfinite(target.position_m).all():
            self.hold()
            raise RobotRlError("a target that is not finite was refused; the arm holds.")
        self._law.set_target(target)
        self._holding = False

    def hold(self) -> None:
        if not self._holding:
            self._law.set_target(self._pose())
        self._holding = True

    def recover(self) -> None:
        """In this process the arm has no faults of its own."""

    def use_gains(self, purpose: Purpose) -> None:
        self.hold()
        self.set_gains(self._rig.gains(purpose))

    def set_gains(self, gains: ImpedanceSettings) -> None:
        self._gains = gains
        self._law.set_gains(gains)

    def read(self) -> ArmState:
        pose = self._pose()
        mujoco.mj_jacBody(self._model, self._data, *np.split(self._jacobian, 2), self._tool)
        jacobian = self._jacobian[:, _JOINTS]
        twist = jacobian @ self._data.qvel[_JOINTS]
        # As on the real arm, the wrench is estimated from joint torques, so friction blurs it.
        wrench = wrench_from_torques(jacobian, -self._external_nm)
        linear, angular, force, torque = pose.rotation.apply(
            np.concatenate([twist, wrench]).reshape(4, 3), inverse=True
        )
        return ArmState(pose, Twist(linear, angular), Wrench(force, torque))

    def advance(self, duration_s: float) -> None:
        """Runs the controller and the physics in lockstep."""
        model, data, tool = self._model, self._data, self._tool
        # Views into MuJoCo's memory, taken once: each lookup costs as much as an array operation.
        q, dq, ctrl = self.joints_rad, self.joints_rad_s, data.ctrl[_JOINTS]
        position, quaternion = data.xpos[tool], data.xquat[tool]
        bias, gravity = data.qfrc_bias[_JOINTS], data.qfrc_gravcomp[_JOINTS]
        external = data.qfrc_constraint[_JOINTS]
        linear, angular = np.split(self._jacobian, 2)
        jacobian = self._jacobian[:, _JOINTS]
        blend = model.opt.timestep / _WRENCH_FILTER_S
        for _ in range(round(duration_s / model.opt.timestep)):
            mujoco.mj_jacBody(model, data, linear, angular, tool)
            ctrl[:] = self._law.torque_nm(q, dq, position, quaternion, jacobian, bias - gravity)
            mujoco.mj_step2(model, data)
            self._external_nm += blend * (external - self._external_nm)
            mujoco.mj_step1(model, data)  # Last, so that poses are current for readers.

    def _pose(self) -> Pose:
        rotation = Rotation.from_quat(self._data.xquat[self._tool], scalar_first=True)
        return Pose(self._data.xpos[self._tool].copy(), rotation)
