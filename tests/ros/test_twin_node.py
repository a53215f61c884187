"""The simulator must be as awkward as the robot, or the bridge's tests would prove little."""

import asyncio

import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import ReliabilityPolicy

from builders import wait_for
from cell import CONTROLLER, shifted
from robot_rl.controllers.ros_conversions import set_pose
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose


def test_it_has_the_robots_traps(cell):
    robot = cell.start(bridge=False).robot
    start = cell.pose()
    [state] = cell.node.get_publishers_info_by_topic("/franka_robot_state_broadcaster/current_pose")
    assert state.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
    publisher = cell.node.create_publisher(PoseStamped, "target_pose", 1)
    wait_for(lambda: publisher.get_subscription_count() == 2)

    def send(pose):
        message = PoseStamped()
        set_pose(message.pose, pose)
        publisher.publish(message)

    # A target that it heard while inactive is applied on activation.
    send(shifted(start, x=0.02))
    assert cell.settled_pose().distance_to(start)[0] < 1e-6
    asyncio.run(robot.controller.switch([CONTROLLER], active=True))
    wait_for(lambda: cell.pose().distance_to(start)[0] > 0.015)

    with pytest.raises(RobotRlError, match="refused set_load: not possible while the robot is mov"):
        asyncio.run(robot.franka.configure())

    # With two publishers, targets are dropped.
    rival = cell.node.create_publisher(PoseStamped, "target_pose", 1)
    wait_for(lambda: rival.get_subscription_count() == 2)
    there = cell.settled_pose()
    send(start)
    assert cell.settled_pose().distance_to(there)[0] < 1e-3
    cell.node.destroy_publisher(rival)

    # With the thresholds that it starts with, contact is a reflex, and silence follows.
    wait_for(lambda: send(shifted(there, z=0.15)) or "Stopped by a reflex" in cell.twin.said)
    wait_for(lambda: not robot.readings.pose.poll() and robot.readings.pose.age_s > 0.5)
    assert set(asyncio.run(robot.controller.states()).values()) == {"inactive"}
    with pytest.raises(RobotRlError, match="could not activate FrankaHardwareInterface"):
        asyncio.run(robot.franka.activate_hardware())  # The error must be cleared first.

    # A target that is not finite fails the robot, and does not end the simulator.
    asyncio.run(robot.franka.clear_error())
    send(Pose(start.position_m * float("nan"), start.rotation))
    cell.twin.says("Stopped by a reflex", times=2)
