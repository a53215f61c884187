"""A torque-driven FR3 in MuJoCo, behind the `Arm` protocol."""

from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.impedance import ImpedanceLaw, wrench_from_torques
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState
from robot_rl.core.rig_settings import ImpedanceSettings

_JOINTS = slice(0, 7)
_WRENCH_FILTER_S = 0.02


def fr3_spec() -> mujoco.MjSpec:
    """The arm, its hand and its wrist cameras, for a scene to add to."""
    return mujoco.MjSpec.from_string(Path(__file__).with_name("fr3.xml").read_text("utf-8"))


class TwinArm:
    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, gains: ImpedanceSettings
    ) -> None:
        model.opt.timestep = 1 / gains.rate_hz
        self._model, self._data, self._gains = model, data, gains
        self._tool = model.body("tool").id
        self._jacobian = np.zeros((6, model.nv))
        self.restart()

    def restart(self) -> None:
        """Starts the simulation afresh, with the arm at rest in its home posture."""
        model, data = self._model, self._data
        mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
        mujoco.mj_forward(model, data)
        torque_limit_nm = model.actuator_ctrlrange[_JOINTS, 1]
        self._law = ImpedanceLaw(self._gains, torque_limit_nm, self._pose(), data.qpos[_JOINTS])
        self._external_nm = np.zeros(7)

    def command(self, target: Pose) -> None:
        self._law.set_target(target)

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
        q, dq, ctrl = data.qpos[_JOINTS], data.qvel[_JOINTS], data.ctrl[_JOINTS]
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
