"""`rig=ur` against a stand-in for a UR under FZI's controller, with the names of their sources."""

import threading

import numpy as np
import pytest
import rclpy
from control_msgs.action import GripperCommand
from controller_manager_msgs.msg import ControllerState
from controller_manager_msgs.srv import ListControllers
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.action import ActionServer
from rclpy.executors import SingleThreadedExecutor

from builders import wait_for
from cell import arrives, drive, shifted
from robot_rl.controllers.ros_conversions import pose_from, set_pose
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose

NAME = "cartesian_compliance_controller"


class FakeUr:
    def __init__(self, context):
        self.pose = self.target = Pose.from_array([0.5, 0, 0.15, 1, 0, 0, 0])
        self.felt_n, self.is_active, self.grips = 0.0, True, []
        self.node = node = rclpy.create_node(NAME, context=context)
        for kind, stiffness in (("trans", 500.0), ("rot", 50.0)):
            node.declare_parameters("stiffness", [(f"{kind}_{axis}", stiffness) for axis in "xyz"])
        node.declare_parameter("solver.publish_state_feedback", True)
        node.create_subscription(PoseStamped, "~/target_frame", self._hear, 3)
        self._tcp = node.create_publisher(PoseStamped, "tcp_pose_broadcaster/pose", 1)
        self._own = node.create_publisher(PoseStamped, "~/current_pose", 3)
        self._wrench = node.create_publisher(
            WrenchStamped, "force_torque_sensor_broadcaster/wrench", 1
        )
        node.create_service(ListControllers, "controller_manager/list_controllers", self._list)
        ActionServer(node, GripperCommand, "robotiq_gripper_controller/gripper_cmd", self._grip)
        node.create_timer(0.01, self._cycle)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self._thread = threading.Thread(target=self._executor.spin)
        self._thread.start()

    def stop(self):
        self._executor.shutdown()
        self._thread.join()

    def _hear(self, message):
        if message.header.frame_id == "base":
            self.target = pose_from(message.pose)

    def _list(self, request, response):
        response.controller = [ControllerState(name=NAME, state="active")]
        return response

    def _grip(self, handle):
        self.grips.append(handle.request.command.position)
        handle.abort()  # As when the fingers stall on an object.
        return GripperCommand.Result(stalled=True)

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


def test_the_ur_profile_drives_fzis_controller(cell, meanwhile):
    cell.start("rig=ur", "rig.bridge.pause_s=60", "rig.bridge.limits.speed_m_s=1", twin=False)
    ur = FakeUr(cell.node.context)
    cell.callback(ur.stop)
    arm = cell.arm(engaged=False)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: ")
    cell.bridge.type("arm")
    recovery.result()
    assert arm.real and arm.twin_address is None
    assert ur.node.get_parameter("stiffness.rot_y").value == 20

    goal = shifted(arm.read().pose, y=0.06)
    # The twist comes from the poses, along the tool's axes: here y is the base's -y.
    drive(arm, goal, lambda s: s.twist.linear_m_s[1] > 0.9 * np.linalg.norm(s.twist.linear_m_s))
    arrives(arm, goal)
    ur.felt_n = -12.0
    assert wait_for(lambda: arm.read().wrench.force_n[2]) == 12

    ur.felt_n = float("nan")
    assert "not finite" in wait_for(lambda: arm.read().fault).reason
    ur.felt_n = 0.0
    arm.recover()

    arm.grip(True)
    wait_for(lambda: arm.read() and not arm.gripper_moving)
    assert ur.grips == [0.79] and arm.gripper_error is None
    with pytest.raises(InputError, match="has no homing"):
        arm.home()

    # After a safety stop the driver restarts the controller by itself. That must not arm it.
    ur.is_active = False
    wait_for(lambda: arm.read().fault)
    ur.is_active = True
    recovery = meanwhile(arm.recover)
    cell.bridge.says(f"Disarmed: {NAME} has stopped")
    cell.bridge.type("arm")
    recovery.result()
