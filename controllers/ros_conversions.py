"""Conversions between numpy arrays and ROS messages.

A numpy.float32 or an int in a float64 field is silently sent as about zero, which would put a
target at the robot's base. So every number that goes into a message passes through `floats`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.core.geometry import Pose


def floats(values: ArrayLike) -> list[float]:
    return np.asarray(values, dtype=float).ravel().tolist()


def vector(message: Any) -> list[float]:
    return [message.x, message.y, message.z]


def set_vector(message: Any, values: ArrayLike) -> None:
    message.x, message.y, message.z = floats(values)


def stamp_s(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def pose_from(message: Any) -> Pose:
    """Converts a geometry_msgs/Pose."""
    turn = message.orientation
    return Pose.from_array([*vector(message.position), *vector(turn), turn.w])


def set_pose(message: Any, pose: Pose) -> None:
    set_vector(message.position, pose.position_m)
    turn = message.orientation
    turn.x, turn.y, turn.z, turn.w = floats(pose.rotation.as_quat())
