"""The FR3's forward kinematics in plain numpy, with the parameters of franka_description."""

import numpy as np

JOINT_LIMITS_RAD = np.array(
    [
        [-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159],
        [2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159],
    ]
)
# Modified Denavit-Hartenberg parameters of the seven joints and the flange.
_A_M = np.array([0, 0, 0, 0.0825, -0.0825, 0, 0.088, 0])
_D_M = np.array([0.333, 0, 0.316, 0, 0.384, 0, 0, 0.107])
_ALPHA_RAD = np.pi / 2 * np.array([0, -1, 1, 1, -1, 1, 1, 0])
_COS, _SIN = np.cos(_ALPHA_RAD), np.sin(_ALPHA_RAD)
_ZERO, _ONE = np.zeros(8), np.ones(8)


def frames(joints_rad: np.ndarray) -> np.ndarray:
    """Eight 4 x 4 transforms in the base frame: each joint's, then the flange's."""
    angles_rad = np.append(joints_rad, 0)
    cos, sin = np.cos(angles_rad), np.sin(angles_rad)
    transforms = np.array(
        [
            [cos, -sin, _ZERO, _A_M],
            [sin * _COS, cos * _COS, -_SIN, -_SIN * _D_M],
            [sin * _SIN, cos * _SIN, _COS, _COS * _D_M],
            [_ZERO, _ZERO, _ZERO, _ONE],
        ]
    ).transpose(2, 0, 1)
    for index in range(1, 8):
        transforms[index] = transforms[index - 1].dot(transforms[index])
    return transforms


def tool_twist(joints_rad: np.ndarray, joints_rad_s: np.ndarray, tool_m: np.ndarray) -> np.ndarray:
    """J dq for a tool that is now at `tool_m`: a row of m/s and one of rad/s, in the base frame."""
    joints = frames(joints_rad)[:7]
    spins_rad_s = joints[:, :3, 2] * joints_rad_s[:, None]
    # The sum of spin x lever over the joints, without np.cross, which is slow on short arrays.
    outer = spins_rad_s.T.dot(tool_m - joints[:, :3, 3])
    return np.array([(outer - outer.T)[(1, 2, 0), (2, 0, 1)], spins_rad_s.sum(axis=0)])


def jacobian(joints_rad: np.ndarray, tool_m: np.ndarray) -> np.ndarray:
    """The 6 x 7 matrix J of `tool_twist`."""
    joints = frames(joints_rad)[:7]
    axes = joints[:, :3, 2]
    return np.vstack([np.cross(axes, tool_m - joints[:, :3, 3]).T, axes.T])
