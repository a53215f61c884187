"""One simulated robot's nodes, and its state topics with their types and QoS."""

from typing import Any

from robot_rl.controllers.bridge.ros.readings import SIM_TOPIC
from robot_rl.controllers.ros_conversions import floats, set_pose, set_vector
from robot_rl.core.protocols import ArmState
from robot_rl.envs.sim.ros.crisp_nodes import CrispNodes
from robot_rl.envs.sim.ros.franka_nodes import FrankaNodes
from robot_rl.envs.sim.ros.graph import Graph
from robot_rl.envs.sim.ros.hand_node import HandNode
from robot_rl.envs.sim.ros.robot import SimRobot
from robot_rl.envs.sim.twin import SimRig
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.transport.arm_link import Server
from robot_rl.transport.ros import JOINTS, POSE, WRENCH, Publisher, interface, qos

_FRANKA = "franka_robot_state_broadcaster"
_BIAS_N = 1e-6  # A robot's estimate is exactly zero only near a singularity.
_MODE_EVERY = 5  # In cycles, so 50 Hz. The real 1 kHz would cost Python a whole core.


class ArmNodes:
    def __init__(
        self, first_node: Any, robot: SimRobot, sim: SimRig, rig: RigSettings, link: Server
    ) -> None:
        self.robot = robot
        self.graph = graph = Graph(first_node, robot, rig.on_ros()[1].network.namespace)
        FrankaNodes(graph, robot)
        self.crisp = crisp = CrispNodes(graph, robot, rig.impedance)
        node = graph.node(_FRANKA)
        self._pose = Publisher(node, POSE, "~/current_pose", "base")
        self._wrench = Publisher(
            node, WRENCH, "~/external_wrench_in_stiffness_frame", "fr3_hand_tcp"
        )
        self._joints = Publisher(node, JOINTS, "~/measured_joint_states", "base")
        self._joints.message.name = [f"fr3_joint{number}" for number in range(1, 8)]
        kind = "franka_msgs/msg/FrankaRobotState"
        self._robot_state = Publisher(node, kind, "~/robot_state", "", reliable=True)
        self._crisp_pose = Publisher(crisp.broadcaster, POSE, "current_pose", "base", reliable=True)
        self._hand = HandNode(graph, robot, sim.scene.held_width_m or 0.0)
        self._address = interface("std_msgs/msg/String")(data=link.address)
        self._announcer = graph.node("robot_rl_twin_announcer").create_publisher(
            type(self._address), SIM_TOPIC, qos(reliable=False)
        )

    def publish(self, cycle: int, state: ArmState, stamp: Any) -> None:
        if self._is_heard("pose_broadcaster"):
            set_pose(self._crisp_pose.message.pose, self.crisp.broadcast_pose(state.pose))
            self._crisp_pose.publish(stamp)
        if not self._is_heard(_FRANKA):
            return
        set_pose(self._pose.message.pose, state.pose)
        fraction = 0.0 if "singularity" in self.robot.faults else 1.0
        set_vector(self._wrench.message.wrench.force, fraction * (state.wrench.force_n + _BIAS_N))
        set_vector(self._wrench.message.wrench.torque, fraction * state.wrench.torque_nm)
        self._joints.message.position = floats(self.robot.arm.joints_rad)
        self._joints.message.velocity = floats(self.robot.arm.joints_rad_s)
        for publisher in (self._pose, self._wrench, self._joints):
            publisher.publish(stamp)
        if cycle % _MODE_EVERY == 0:
            message = self._robot_state.message
            message.robot_mode = self.robot.mode()
            message.inertia_load.inertia.m = self.robot.payload_kg
            set_vector(message.inertia_load.inertia.com, self.robot.payload_centre_m)
            self._robot_state.publish(stamp)

    def publish_rest(self, stamp: Any) -> None:
        self._hand.publish(stamp)
        self._announcer.publish(self._address)

    def _is_heard(self, broadcaster: str) -> bool:
        return broadcaster in self.robot.active and "silence" not in self.robot.faults
