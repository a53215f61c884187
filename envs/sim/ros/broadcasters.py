"""The robot's state topics, with their types and QoS."""

from typing import Any

from robot_rl.controllers.ros_conversions import floats, set_pose, set_vector
from robot_rl.core.protocols import ArmState
from robot_rl.envs.sim.ros.crisp_nodes import CrispNodes
from robot_rl.envs.sim.ros.graph import Graph
from robot_rl.envs.sim.ros.robot import SimRobot
from robot_rl.transport.ros import Publisher

_FRANKA = "franka_robot_state_broadcaster"
_POSE, _WRENCH = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/WrenchStamped"
_BIAS_N = 1e-6  # A robot's estimate is exactly zero only near a singularity.


class Broadcasters:
    def __init__(self, graph: Graph, robot: SimRobot, crisp: CrispNodes) -> None:
        self._robot, self._crisp = robot, crisp
        node = graph.node(_FRANKA)
        self._pose = Publisher(node, _POSE, "~/current_pose", "base")
        self._wrench = Publisher(
            node, _WRENCH, "~/external_wrench_in_stiffness_frame", "fr3_hand_tcp"
        )
        self._joints = Publisher(
            node, "sensor_msgs/msg/JointState", "~/measured_joint_states", "base"
        )
        self._joints.message.name = [f"fr3_joint{number}" for number in range(1, 8)]
        kind = "franka_msgs/msg/FrankaRobotState"
        self._robot_state = Publisher(node, kind, "~/robot_state", "", reliable=True)
        self._crisp_pose = Publisher(
            crisp.broadcaster, _POSE, "current_pose", "base", reliable=True
        )

    def publish_fast(self, state: ArmState, stamp: Any) -> None:
        if self._is_heard("pose_broadcaster"):
            set_pose(self._crisp_pose.message.pose, self._crisp.broadcast_pose(state.pose))
            self._crisp_pose.publish(stamp)
        if not self._is_heard(_FRANKA):
            return
        set_pose(self._pose.message.pose, state.pose)
        fraction = 0.0 if "singularity" in self._robot.faults else 1.0
        set_vector(self._wrench.message.wrench.force, fraction * (state.wrench.force_n + _BIAS_N))
        set_vector(self._wrench.message.wrench.torque, fraction * state.wrench.torque_nm)
        self._joints.message.position = floats(self._robot.arm.joints_rad)
        self._joints.message.velocity = floats(self._robot.arm.joints_rad_s)
        for publisher in (self._pose, self._wrench, self._joints):
            publisher.publish(stamp)

    def publish_slow(self, state: ArmState, stamp: Any) -> None:
        """Publishes the robot's mode and payload. The real 1 kHz would cost Python a whole core."""
        if self._is_heard(_FRANKA):
            message = self._robot_state.message
            message.robot_mode = self._robot.mode()
            message.inertia_load.inertia.m = self._robot.payload_kg
            set_vector(message.inertia_load.inertia.com, self._robot.payload_centre_m)
            self._robot_state.publish(stamp)

    def _is_heard(self, broadcaster: str) -> bool:
        return broadcaster in self._robot.active and "silence" not in self._robot.faults
