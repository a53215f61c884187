"""The robot's state topics, as an `ArmState`."""

from collections import deque
from typing import Any

import numpy as np

from robot_rl.controllers.bridge.model_offset import ModelOffset
from robot_rl.controllers.fr3_kinematics import tool_twist
from robot_rl.controllers.ros_conversions import pose_from, stamp_s, vector
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState
from robot_rl.settings.schema.ros import RosSettings
from robot_rl.transport.ros import JOINTS, POSE, WRENCH, Latest

# Only the simulator publishes here, ten times a second: its address for scene queries.
SIM_TOPIC = "robot_rl_twin/address"
_SIM_GONE_S = 2.0
_DIFFERENCED_POSES = 5


class Readings:
    def __init__(self, node: Any, ros: RosSettings, stale_s: float) -> None:
        self._settings, self._stale_s = ros.state, stale_s
        self._joint_names = ros.franka.joints if ros.franka else ()
        self.pose = Latest(node, POSE, ros.state.pose_topic)
        self.wrench = Latest(node, WRENCH, ros.state.wrench_topic)
        self.topics = [self.pose, self.wrench]
        self._joints = None
        if ros.franka:
            self._joints = Latest(node, JOINTS, ros.franka.joints_topic)
            self.topics.append(self._joints)
        self.controller_pose = Latest(node, POSE, ros.controller.pose_topic)
        self.model_offset = ModelOffset()
        self._sim = Latest(node, "std_msgs/msg/String", SIM_TOPIC)
        self.state: ArmState | None = None  # The last good one.
        self.joints_rad = self.joints_rad_s = np.empty(0)
        self._unreadable: str | None = None
        self._recent: deque[tuple[float, Pose]] = deque(maxlen=_DIFFERENCED_POSES)

    def refresh(self) -> None:
        if self.controller_pose.poll():
            self.model_offset.add_controller_pose(self.controller_pose.message)
        news = [topic.poll() for topic in self.topics]
        if not any(news) or any(topic.message is None for topic in self.topics):
            return
        try:
            self.state, self._unreadable = self._read(), None
            self.model_offset.add_robot_pose(self.pose.message)
        except ValueError as error:
            self._unreadable = f"the robot's state cannot be used ({error})"

    @property
    def is_wrench_zero(self) -> bool:
        wrench = self.state and self.state.wrench
        return bool(wrench and not (wrench.force_n.any() or wrench.torque_nm.any()))

    def trouble(self) -> str | None:
        """Returns why `state` cannot be trusted, or None if it can."""
        for topic in self.topics:
            if topic.age_s > self._stale_s:
                return f"the robot's state is silent on {topic.topic}"
        return self._unreadable

    def sim_address(self) -> str | None:
        self._sim.poll()
        return self._sim.message.data if self._sim.age_s < _SIM_GONE_S else None

    def _read(self) -> ArmState:
        pose, measured = pose_from(self.pose.message.pose), self.wrench.message.wrench
        to_tool = pose.rotation.as_matrix()  # Row vectors times it go from base to tool axes.
        wrench = np.array([vector(measured.force), vector(measured.torque)])
        if self._settings.wrench_is == "felt":
            wrench = -wrench
        if self._settings.wrench_axes == "base":
            wrench = wrench.dot(to_tool)
        if self._joints:
            self.joints_rad, self.joints_rad_s = self._ordered(self._joints.message)
            twist = tool_twist(self.joints_rad, self.joints_rad_s, pose.position_m).dot(to_tool)
        else:
            twist = self._twist_from_poses(pose)
        state = ArmState(pose, Twist(*twist), Wrench(*wrench))
        if not state.is_finite():
            raise ValueError("it is not finite")
        return state

    def _twist_from_poses(self, pose: Pose) -> np.ndarray:
        self._recent.append((stamp_s(self.pose.message), pose))
        (then_s, earlier), (now_s, _) = self._recent[0], self._recent[-1]
        if now_s <= then_s:
            return np.zeros((2, 3))
        return -pose.offset_to(earlier).reshape(2, 3) / (now_s - then_s)

    def _ordered(self, joints: Any) -> np.ndarray:
        """Returns joint positions and velocities in the rig's order. A message may use any."""
        rows = dict(
            zip(joints.name, zip(joints.position, joints.velocity, strict=True), strict=True)
        )
        if missing := [name for name in self._joint_names if name not in rows]:
            raise ValueError(f"it has no {missing[0]}, only {', '.join(rows)}")
        return np.array([rows[name] for name in self._joint_names]).T
