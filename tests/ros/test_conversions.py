import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation

from robot_rl.controllers.ros_conversions import pose_from, set_pose
from robot_rl.core.geometry import Pose


@pytest.mark.parametrize("dtype", [np.float32, int])
def test_a_target_of_any_number_type_survives_the_wire(dtype):
    sent, message = (
        Pose(np.array([1, -2, 3], dtype), Rotation.from_rotvec([3, 0, 0])),
        PoseStamped(),
    )
    set_pose(message.pose, sent)
    heard = pose_from(deserialize_message(serialize_message(message), PoseStamped).pose)
    assert heard.as_array() == pytest.approx(sent.as_array())
