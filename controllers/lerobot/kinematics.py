"""An arm's kinematics from its URDF, by Pinocchio."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pinocchio
from scipy.spatial.transform import Rotation

from robot_rl.core.errors import InputError, unknown
from robot_rl.core.geometry import Pose
from robot_rl.settings.schema.lerobot import PACKAGED_URDF, LeRobotSettings

# In metres for a radian. With five joints an orientation is only a wish, so the last iterations
# leave it out.
_TURN_WEIGHTS = [0.02] * 6 + [0.0] * 2
_DAMPING_M, _MAX_ITERATION_RAD = 0.003, 0.2


class Kinematics:
    def __init__(self, settings: LeRobotSettings, joints: Sequence[str]) -> None:
        """`joints` are LeRobot's names, in the order of every array of angles."""
        is_packaged = settings.urdf == PACKAGED_URDF
        file = Path(__file__).with_name("so101.urdf") if is_packaged else Path(str(settings.urdf))
        try:
            self._model = model = pinocchio.buildModelFromUrdf(str(file))
        except ValueError:
            cause = "is not a valid URDF" if file.is_file() else "is no file"
            raise InputError(f"rig.lerobot.urdf={file} {cause}.") from None
        if not model.existFrame(settings.tool_frame):
            links = [frame.name for frame in model.frames if frame.type == pinocchio.BODY]
            raise unknown("link of the URDF as rig.lerobot.tool_frame", settings.tool_frame, links)
        self._data, self._tool = model.createData(), model.getFrameId(settings.tool_frame)
        self._chain = list(model.supports[model.frames[self._tool].parentJoint])[1:]
        names = [settings.joints.get(name, name) for name in joints]
        if sorted(names) != sorted(in_urdf := [model.names[index] for index in self._chain]):
            raise InputError(
                f"the URDF does not match the robot. Up to {settings.tool_frame} it has the joints "
                f"{', '.join(in_urdf) or 'none'}, and the robot has {', '.join(names)}. Name a "
                "gripper's in rig.lerobot.gripper, and map other names in rig.lerobot.joints."
            )
        own = [model.joints[model.getJointId(name)] for name in names]
        for name, joint in zip(names, own, strict=True):
            if joint.nq != 1 or not joint.shortname().startswith("JointModelR"):
                raise InputError(f"the URDF's joint {name} must be revolute, with limits.")
        self._positions, self._columns = [j.idx_q for j in own], [j.idx_v for j in own]
        self.low_rad = model.lowerPositionLimit[self._positions]
        self.high_rad = model.upperPositionLimit[self._positions]

    def pose(self, joints_rad: np.ndarray) -> Pose:
        placement = self._placed(joints_rad)
        return Pose(placement.translation.copy(), Rotation.from_matrix(placement.rotation))

    def lowest_joint_m(self, joints_rad: np.ndarray) -> float:
        """The height of the lowest joint after the first two, which stay near the base."""
        self._placed(joints_rad)
        return min((self._data.oMi[i].translation[2] for i in self._chain[2:]), default=np.inf)

    def solve(self, target: Pose, start_rad: np.ndarray) -> np.ndarray:
        """Damped least squares from `start_rad`. A joint never goes further past its limits."""
        low, high = np.minimum(self.low_rad, start_rad), np.maximum(self.high_rad, start_rad)
        joints_rad, rotation = start_rad, target.rotation.as_matrix()
        for turn_weight in _TURN_WEIGHTS:
            now, weights = self._placed(joints_rad), np.repeat([1, turn_weight], 3)
            turn_rad = pinocchio.log3(rotation @ now.rotation.T)
            error = weights * np.r_[target.position_m - now.translation, turn_rad]
            jacobian = weights[:, None] * self._jacobian(joints_rad)
            descent = jacobian.T @ error
            jacobian *= np.where(descent > 0, joints_rad < high, joints_rad > low)
            normal = jacobian.T @ jacobian + _DAMPING_M**2 * np.eye(len(joints_rad))
            step_rad = bounded(np.linalg.solve(normal, jacobian.T @ error), _MAX_ITERATION_RAD)
            joints_rad = np.clip(joints_rad + step_rad, low, high)
        return joints_rad

    def _placed(self, joints_rad: np.ndarray) -> "pinocchio.SE3":
        pinocchio.forwardKinematics(self._model, self._data, self._configuration(joints_rad))
        return pinocchio.updateFramePlacement(self._model, self._data, self._tool)

    def _jacobian(self, joints_rad: np.ndarray) -> np.ndarray:
        configuration, axes = self._configuration(joints_rad), pinocchio.LOCAL_WORLD_ALIGNED
        whole = pinocchio.computeFrameJacobian(
            self._model, self._data, configuration, self._tool, axes
        )
        return whole.reshape(6, -1)[:, self._columns]

    def _configuration(self, joints_rad: np.ndarray) -> np.ndarray:
        configuration = pinocchio.neutral(self._model)
        configuration[self._positions] = joints_rad
        return configuration


def bounded(step_rad: np.ndarray, max_rad: float) -> np.ndarray:
    """Shortens all joints' steps alike, so that the tool keeps its direction."""
    return step_rad * min(1.0, max_rad / max(np.abs(step_rad).max(), 1e-12))
