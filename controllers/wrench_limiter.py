"""The safety limits for wrench actions. They apply every `RENEW_S`, beside the controller.

A wrench lasts for one control period. It fades as the tool nears its top speed, and turns into a
brake beyond that. Towards an edge of the workspace or a joint's limit, the top speed falls to zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.fr3_kinematics import JOINT_LIMITS_RAD, jacobian
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import LimitSettings
from robot_rl.settings.schema.wrench import WrenchLimits

RENEW_S = 0.01
# For translation and rotation. Higher gains would oscillate, given a few `RENEW_S` of delay.
_BRAKE_N_S_M, _BRAKE_NM_S_RAD = 80.0, 3.0
# The top speed towards an edge is the distance to it, divided by this.
_STOPPING_S, _TURN_STOPPING_S = 0.3, 0.2
_MARGIN_M, _MARGIN_RAD = 0.025, 0.1  # Inside each edge, for the overshoot.
# A torque also shifts the tool, and a force turns it. So all of the wrench fades out while either
# speed is up to this much too high.
_EXCESS_M_S, _EXCESS_RAD_S = 0.06, 0.3

_JOINT_BOX_RAD = JOINT_LIMITS_RAD + np.array([[0.2], [-0.2]])
_JOINT_BOX_RAD[1, 3] = -0.9  # No wrench can brake an elbow that is nearly straight.
_JOINT_STOPPING_S = 0.2
_JOINT_BRAKE_NM_S_RAD = np.array([20, 20, 20, 20, 3, 3, 3])  # The wrist is lighter.


class WrenchLimiter:
    def __init__(
        self,
        task: WrenchLimits,
        rig: RigSettings,
        workspace: LimitSettings,
        reference: Rotation,
        is_free: np.ndarray,
        period_s: float,
    ) -> None:
        """`is_free` marks the axes of `reference` that a wrench moves. A spring holds the rest."""
        self.limits, self._reference = task, reference
        self._most = rig.require_wrenches(task).per_axis
        self._is_free, self._period_s = is_free, period_s
        turns_rad = np.array(workspace.rotation_rad)
        self._box_m = _shrunk(np.array(workspace.low_m), np.array(workspace.high_m), _MARGIN_M)
        self._box_rad = _shrunk(-turns_rad, turns_rad, _MARGIN_RAD)

    def begin(self, pose: Pose) -> None:
        """Call it before the first wrench after a hold."""
        self._anchor = Pose(pose.position_m, self._reference)

    def want(self, wrench: np.ndarray, now_s: float) -> None:
        """`wrench` is along the tool's axes."""
        self._wanted = np.clip(wrench, -self.limits.per_axis, self.limits.per_axis)
        self._expires_at_s = now_s + self._period_s

    def output(
        self, state: ArmState, joints_rad: np.ndarray, joints_rad_s: np.ndarray, now_s: float
    ) -> tuple[Pose, np.ndarray]:
        """Returns the controller's target, and its feed-forward wrench along the base's axes."""
        task, pose, twist = self.limits, state.pose, state.twist
        offset = self._anchor.offset_to(pose)
        to_base, to_reference = pose.rotation.as_matrix(), self._reference.as_matrix().T
        from_tool = to_reference @ to_base
        # The workspace is along the base's axes, and the rotation limits are about the reference's.
        bounds_m_s = (self._box_m - pose.position_m) / _STOPPING_S
        bounds_rad_s = (self._box_rad - offset[3:]) / _TURN_STOPPING_S
        shift = _Motion(to_base @ twist.linear_m_s, bounds_m_s, task.speed_m_s)
        turn = _Motion(from_tool @ twist.angular_rad_s, bounds_rad_s, task.speed_rad_s)

        joint_bounds_rad_s = (_JOINT_BOX_RAD - joints_rad) / _JOINT_STOPPING_S
        too_fast_rad_s = joints_rad_s - joints_rad_s.clip(*joint_bounds_rad_s)

        excess_rad_s = max(turn.excess, np.abs(too_fast_rad_s).max())
        excess = max(shift.excess / _EXCESS_M_S, excess_rad_s / _EXCESS_RAD_S)
        fade = np.clip(1 - excess, 0, 1) * (now_s < self._expires_at_s)
        wanted = fade * self._wanted.reshape(2, 3) @ from_tool.T * self._is_free.reshape(2, 3)
        force_n = shift.braked(wanted[0] @ to_reference, _BRAKE_N_S_M)
        torque_nm = turn.braked(wanted[1], _BRAKE_NM_S_RAD) @ to_reference
        wrench = np.r_[force_n, torque_nm]
        if too_fast_rad_s.any():
            wrench += self._joint_brake(joints_rad, too_fast_rad_s, pose)
        return self._anchor.moved(offset * self._is_free), wrench.clip(-self._most, self._most)

    def _joint_brake(
        self, joints_rad: np.ndarray, too_fast_rad_s: np.ndarray, pose: Pose
    ) -> np.ndarray:
        """The wrench that comes nearest to braking only the joints that are too fast."""
        torques_nm = -_JOINT_BRAKE_NM_S_RAD * too_fast_rad_s
        wrench = np.linalg.lstsq(jacobian(joints_rad, pose.position_m).T, torques_nm, 0.02)[0]
        # Clipping each axis would turn it.
        return wrench / max(1, np.abs(wrench / self._most).max())


class _Motion(NamedTuple):
    """A linear or an angular velocity, and its limits."""

    velocity: np.ndarray
    bounds: np.ndarray  # The lowest and the highest velocity on each axis.
    top_speed: float

    @property
    def excess(self) -> float:
        by_axis = (self.bounds - self.velocity) * [[1], [-1]]
        return max(by_axis.max(), np.linalg.norm(self.velocity) - self.top_speed)

    def braked(self, push: np.ndarray, gain: float) -> np.ndarray:
        """Limits a force or a torque to `gain` times the speed that may still be gained."""
        speed = np.linalg.norm(self.velocity)
        heading = self.velocity / max(speed, 1e-9)
        push = push - heading * max(0, push @ heading - gain * (self.top_speed - speed))
        return push.clip(*(gain * (self.bounds - self.velocity)))


def _shrunk(low: np.ndarray, high: np.ndarray, margin: float) -> np.ndarray:
    middle = (low + high) / 2
    return np.array([np.minimum(low + margin, middle), np.maximum(high - margin, middle)])
