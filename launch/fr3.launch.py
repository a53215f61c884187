"""Brings up an FR3 and its hand for rig=fr3. This file has not been run, with or without a robot.

    ros2 launch launch/fr3.launch.py robot_ip:=172.16.0.2

It is written for franka_ros2 v3.4.0 (Jazzy) and crisp_controllers 2.1.0. Nothing commands the arm
until you start `robot-rl bridge rig=fr3`, in a terminal of its own, and arm it there.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description import LaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            # No default, so that a bare launch reaches for no robot.
            DeclareLaunchArgument("robot_ip", description="The address of Control's LAN port."),
            DeclareLaunchArgument(
                "namespace", default_value="", description="The same as rig.ros.network.namespace."
            ),
            DeclareLaunchArgument(
                "controllers_yaml",
                default_value=str(Path(__file__).resolve().with_name("fr3_controllers.yaml")),
                description="The controllers' parameters. Edit a copy for another tool frame.",
            ),
            _driver(),
            _spawner("pose_broadcaster"),
            # The robot takes a payload and collision thresholds only while nothing commands it.
            # So the bridge sets those first, and activates the controller when it is armed.
            _spawner("cartesian_impedance_controller", "--inactive"),
        ]
    )


def _driver() -> IncludeLaunchDescription:
    """It also activates joint_state_broadcaster and franka_robot_state_broadcaster."""
    file = PathJoinSubstitution([FindPackageShare("franka_bringup"), "launch", "franka.launch.py"])
    arguments = {
        "robot_type": "fr3",
        "load_gripper": "true",
        "robot_ip": LaunchConfiguration("robot_ip"),
        "namespace": LaunchConfiguration("namespace"),
        "controllers_yaml": LaunchConfiguration("controllers_yaml"),
    }
    return IncludeLaunchDescription(
        PythonLaunchDescriptionSource(file), launch_arguments=arguments.items()
    )


def _spawner(*arguments: str) -> Node:
    return Node(
        package="controller_manager",
        executable="spawner",
        namespace=LaunchConfiguration("namespace"),
        arguments=list(arguments),
        output="screen",
    )
