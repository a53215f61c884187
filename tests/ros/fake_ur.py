"""A stand-in for a UR with a Robotiq under FZI's controller, with the names of their sources."""

import threading
from pathlib import Path

import rclpy
import yaml
from control_msgs.action import GripperCommand
from controller_manager_msgs.msg import ControllerState
from controller_manager_msgs.srv import ListControllers
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.action import ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState

from robot_rl.controllers.ros_conversions import pose_from, set_pose
from robot_rl.core.geometry import Pose

NAME = "cartesian_compliance_controller"
WRENCH_TOPIC = "force_torque_sensor_broadcaster/wrench"
SHIPPED = Path(__file__).parents[2] / "launch" / "ur_controllers.yaml"
KNUCKLE, ON_OBJECT_RAD = "robotiq_85_left_knuckle_joint", 0.5925


def dotted(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class FakeUr:
    """Its controller is loaded with the shipped parameters."""

    def __init__(self, context, is_remapped=True, gripper_action=GripperCommand):
        self.pose = self.target = Pose.from_array([0.5, 0, 0.15, 1, 0, 0, 0])
        self.felt_n, self.is_active, self.grips, self._knuckle_rad = 0.0, True, [], 0.0
        self.node = node = rclpy.create_node(NAME, context=context)
        shipped = yaml.safe_load(SHIPPED.read_text())["/**"][NAME]["ros__parameters"]
        node.declare_parameters("", list(dotted(shipped)))
        node.create_subscription(PoseStamped, "~/target_frame", self._hear, 3)
        sensor_topic = WRENCH_TOPIC if is_remapped else "~/ft_sensor_wrench"
        node.create_subscription(WrenchStamped, sensor_topic, lambda _: None, 10)
        self._tcp = node.create_publisher(PoseStamped, "tcp_pose_broadcaster/pose", 1)
        self._own = node.create_publisher(PoseStamped, "~/current_pose", 3)
        self._wrench = node.create_publisher(WrenchStamped, WRENCH_TOPIC, 1)
        self._joints = node.create_publisher(JointState, "joint_states", 10)
        node.create_service(ListControllers, "controller_manager/list_controllers", self._list)
        self._gripper_action = gripper_action
        ActionServer(node, gripper_action, "robotiq_gripper_controller/gripper_cmd", self._grip)
        node.create_timer(0.01, self._cycle)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self._thread = threading.Thread(target=self._executor.spin)
        self._thread.start()

    def stop(self):
        self._executor.shutdown()
        self._thread.join()

    def remap_sensor(self):
        self.node.create_subscription(WrenchStamped, WRENCH_TOPIC, lambda _: None, 10)

    def set(self, name, value):
        """Returns the value before."""
        before = self.node.get_parameter(name).value
        self.node.set_parameters([Parameter(name, value=value)])
        return before

    def _hear(self, message):
        if message.header.frame_id == self.node.get_parameter("robot_base_link").value:
            self.target = pose_from(message.pose)

    def _list(self, request, response):
        response.controller = [ControllerState(name=NAME, state="active")]
        return response

    def _grip(self, handle):
        position = handle.request.command.position
        [goal_rad] = [position] if self._gripper_action is GripperCommand else position
        self.grips.append(goal_rad)
        self._knuckle_rad, stalled = min(goal_rad, ON_OBJECT_RAD), goal_rad > ON_OBJECT_RAD
        handle.abort() if stalled else handle.succeed()
        return self._gripper_action.Result(stalled=stalled, reached_goal=not stalled)

    def _cycle(self):
        self.pose = self.pose.towards(self.target, 0.0003, 0.003)
        pose, wrench = PoseStamped(), WrenchStamped()
        pose.header.frame_id, pose.header.stamp = "base", self.node.get_clock().now().to_msg()
        set_pose(pose.pose, self.pose)
        wrench.wrench.force.z = self.felt_n
        self._tcp.publish(pose)
        self._wrench.publish(wrench)
        if self.is_active:
            self._own.publish(pose)
        # The gripper's message is never the newest on the topic that it shares with the arm.
        self._joints.publish(JointState(name=[KNUCKLE], position=[self._knuckle_rad]))
        for _ in range(5):
            self._joints.publish(JointState(name=["elbow_joint"], position=[1.0]))
