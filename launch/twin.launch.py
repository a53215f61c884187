"""Starts the simulator and its bridge. This file has not been run under `ros2 launch`.

    ros2 launch launch/twin.launch.py config:=mine.yaml settings:="seed=1 rig.bridge.stale_s=0.2"

Both arguments are optional, and `robot-rl` must be on the PATH. The two commands take their ROS
domain from the rig, not from this shell. When either exits, the other is stopped.
"""

import shlex

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="", description="A YAML file of keys."),
            DeclareLaunchArgument("settings", default_value="", description="KEY=VALUE words."),
            OpaqueFunction(function=_processes),
        ]
    )


def _processes(context: LaunchContext) -> list[ExecuteProcess]:
    # The last word wins, so no setting can swap in the rig of a real arm.
    words = [*shlex.split(context.launch_configurations["settings"]), "rig=ros2_twin"]
    if config := context.launch_configurations["config"]:
        words += ["--config", config]
    return [
        ExecuteProcess(
            cmd=["robot-rl", command, *words],
            name=command,
            output="screen",
            additional_env={"PYTHONUNBUFFERED": "1"},  # The output goes through a pipe.
            on_exit=Shutdown(reason=f"robot-rl {command} exited"),
        )
        for command in ("twin", "bridge")
    ]
