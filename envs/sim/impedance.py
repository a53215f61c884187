"""The Cartesian impedance law, as the real arm's controller runs it.

    torque = J^T (K clip(filtered target - pose) - D J dq + feed-forward) + nullspace + Coriolis

It runs hundreds of times a control step, so it works on plain arrays with MuJoCo's quaternion
routines (wxyz). Gravity is absent because a Franka compensates it by itself.
"""

from collections.abc import Callable

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.settings.schema.rig import ImpedanceSettings

# As in SERL, the first joint is held much harder, which keeps the elbow from swinging round.
_POSTURE_STIFFNESS_WEIGHTS = np.array([100.0, 1, 1, 1, 1, 1, 1])
_POSTURE_DAMPING_WEIGHTS = np.array([20.0, 1, 1, 1, 1, 1, 1])
_SINGULARITY_DAMPING = 1e-4 * np.eye(6)


class ImpedanceLaw:
    def __init__(
        self,
        gains: ImpedanceSettings,
        torque_limit_nm: np.ndarray,
        pose: Pose,
        posture_rad: np.ndarray,
        output_stage: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        """Starts at rest: `pose` and `posture_rad` are the measured ones.

        `output_stage` turns the wanted torque into the one sent, in place of the rate limit.
        """
        self.set_gains(gains)
        self.set_posture(posture_rad)
        self._output_stage = output_stage or self._limit_rate
        self._torque_limit_nm = torque_limit_nm
        self._torque_nm = np.zeros(len(posture_rad))
        self.feed_forward = np.zeros(6)
        self.set_target(pose)
        self._filtered_m = self._target_m.copy()
        self._filtered_wxyz = self._target_wxyz.copy()

    def set_gains(self, gains: ImpedanceSettings) -> None:
        self._stiffness = np.repeat([gains.stiffness_n_m, gains.stiffness_nm_rad], 3)
        self._damping = np.repeat([gains.damping_n_s_m, gains.damping_nm_s_rad], 3)
        self._error_clip = np.repeat([gains.error_clip_m, gains.error_clip_rad], 3)
        self._blend = 1 - np.exp(-1 / (gains.rate_hz * gains.target_filter_s))
        posture_stiffness = gains.nullspace_stiffness_nm_rad
        self._posture_stiffness = posture_stiffness * _POSTURE_STIFFNESS_WEIGHTS
        self._posture_damping = 2 * np.sqrt(posture_stiffness) * _POSTURE_DAMPING_WEIGHTS
        self._max_torque_change_nm = gains.torque_rate_nm_s / gains.rate_hz

    def set_target(self, target: Pose) -> None:
        self._target_m = target.position_m.copy()
        self._target_wxyz = target.rotation.as_quat(scalar_first=True)

    def set_posture(self, posture_rad: np.ndarray) -> None:
        self._posture_rad = posture_rad.copy()

    def torque_nm(
        self,
        q_rad: np.ndarray,
        dq_rad_s: np.ndarray,
        position_m: np.ndarray,
        quaternion_wxyz: np.ndarray,
        jacobian: np.ndarray,
        coriolis_nm: np.ndarray,
    ) -> np.ndarray:
        """Returns one cycle's torques. The tool's pose and Jacobian are along the base's axes."""
        self._filter_target()
        error = _clip(self._error(position_m, quaternion_wxyz), self._error_clip)
        wrench = self._stiffness * error - self._damping * jacobian.dot(dq_rad_s)
        wrench += self.feed_forward
        wanted = wrench.dot(jacobian) + self._nullspace_nm(q_rad, dq_rad_s, jacobian) + coriolis_nm
        self._torque_nm = _clip(self._output_stage(wanted), self._torque_limit_nm)
        return self._torque_nm

    def _limit_rate(self, wanted_nm: np.ndarray) -> np.ndarray:
        return self._torque_nm + _clip(wanted_nm - self._torque_nm, self._max_torque_change_nm)

    def _filter_target(self) -> None:
        self._filtered_m += self._blend * (self._target_m - self._filtered_m)
        turn_rad = np.empty(3)
        mujoco.mju_subQuat(turn_rad, self._target_wxyz, self._filtered_wxyz)
        mujoco.mju_quatIntegrate(self._filtered_wxyz, turn_rad, self._blend)

    def _error(self, position_m: np.ndarray, quaternion_wxyz: np.ndarray) -> np.ndarray:
        error, turn_in_tool_rad = np.empty(6), np.empty(3)
        error[:3] = self._filtered_m - position_m
        mujoco.mju_subQuat(turn_in_tool_rad, self._filtered_wxyz, quaternion_wxyz)
        mujoco.mju_rotVecQuat(error[3:], turn_in_tool_rad, quaternion_wxyz)
        return error

    def _nullspace_nm(
        self, q_rad: np.ndarray, dq_rad_s: np.ndarray, jacobian: np.ndarray
    ) -> np.ndarray:
        """Returns torques towards the posture, without the component that would move the tool."""
        pull = self._posture_stiffness * (self._posture_rad - q_rad)
        pull -= self._posture_damping * dq_rad_s
        return pull - wrench_from_torques(jacobian, pull).dot(jacobian)


def wrench_from_torques(jacobian: np.ndarray, torques_nm: np.ndarray) -> np.ndarray:
    """The wrench at the tool that best explains joint torques, by damped least squares."""
    factor, wrench = jacobian.dot(jacobian.T) + _SINGULARITY_DAMPING, np.empty(6)
    mujoco.mju_cholFactor(factor, 0.0)
    mujoco.mju_cholSolve(wrench, factor, jacobian.dot(torques_nm))
    return wrench


def _clip(values: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    return np.minimum(np.maximum(values, -limit), limit)  # np.clip is slower on short arrays.
