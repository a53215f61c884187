"""The Franka Hand in MuJoCo. It holds by friction alone."""

import mujoco
import numpy as np

from robot_rl.core.protocols import GripperState

WIDEST_M = 0.08
_FINGERS = ("left_finger", "right_finger")
_FORCE_N = 30.0
_DAMPING_N_S_M = 600.0  # So that the force moves each finger at 5 cm/s.
_AT_REST_M_S, _STARTING_S = 0.005, 0.05


def free_fingers(spec: mujoco.MjSpec) -> None:
    for name in _FINGERS:
        finger = spec.body(name)
        finger.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=[0, 1, 0],
            range=[0, WIDEST_M / 2],
            damping=_DAMPING_N_S_M,
            armature=1.0,  # The drive's. Without it, contacts would be solved for a 29 g finger.
            solref_limit=[0.004, 1],
        )
        for geom in finger.geoms:
            geom.friction[0] = 1.0  # Rubber pads.
        spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    left, right = _FINGERS
    coupling = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=left, name2=right)
    coupling.data[:5], coupling.solref = [0, 1, 0, 0, 0], [0.004, 1]


class SimHand:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, prefix: str) -> None:
        joint, motor = model.joint(prefix + _FINGERS[0]), model.actuator(prefix + _FINGERS[0])
        self._data = data
        self._positions_m = data.qpos[joint.qposadr[0] :][:2]
        self._speeds_m_s = data.qvel[joint.dofadr[0] :][:2]
        self._forces_n = data.ctrl[motor.id :][:2]

    def restart(self) -> None:
        self._positions_m[:], self._speeds_m_s[:], self._forces_n[:] = WIDEST_M / 2, 0, _FORCE_N
        self._told_at_s, self._is_moving = 0.0, False

    def grip(self, closed: bool) -> None:
        self._forces_n[:], self._told_at_s = -_FORCE_N if closed else _FORCE_N, self._data.time
        self._is_moving = True

    def read(self) -> GripperState:
        is_starting = self._data.time - self._told_at_s < _STARTING_S
        # Once a move has ended, a tug on the held object does not count as moving.
        self._is_moving &= bool(is_starting or abs(self._speeds_m_s.mean()) > _AT_REST_M_S)
        return GripperState(
            opening=float(np.clip(self._positions_m.sum() / WIDEST_M, 0, 1)),
            closed=bool(self._forces_n[0] < 0),
            moving=self._is_moving,
        )
