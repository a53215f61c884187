"""Read-only checks of the robot, for the bridge before it sends a target and for `doctor`.

Each raises an error that gives the cause in its first sentence, and then the fix.
"""

import asyncio
import time
from collections.abc import Callable

import numpy as np
from rclpy.qos import DurabilityPolicy

from robot_rl.controllers.bridge.model_offset import ACCEPTED_M, ACCEPTED_RAD
from robot_rl.controllers.bridge.ros import crisp, fzi
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.bridge.targets import WATCHDOG_NODE
from robot_rl.controllers.ros_conversions import pose_from
from robot_rl.core.errors import InputError, RobotRlError

_RETRY_S = 0.02
_GRAVITY_M_S2 = 9.81


async def soon(check: Callable[[Robot], object], robot: Robot, within_s: float = 0) -> None:
    """Retries `check` until it passes or time is up. Discovery and coming to rest take seconds."""
    deadline_s = time.monotonic() + max(within_s, robot.bridge.call_timeout_s)
    while True:
        robot.readings.refresh()
        try:
            check(robot)
            return
        except RobotRlError:
            if time.monotonic() > deadline_s:
                raise
        await asyncio.sleep(_RETRY_S)


def state_is_published(robot: Robot) -> None:
    for topic in robot.readings.topics:
        types = {info.topic_type for info in robot.node.get_publishers_info_by_topic(topic.topic)}
        if not types:
            raise InputError(
                f"nothing publishes {topic.topic} on ROS domain "
                f"{robot.node.context.get_domain_id()}. Start "
                + ("the robot's launch file" if robot.rig.real else "`robot-rl twin`")
                + ", or correct rig.ros."
            )
        if topic.type_name not in types:
            raise InputError(
                f"{topic.topic} carries {types.pop()}, not {topic.type_name}. Correct rig.ros."
            )


def state_is_fresh(robot: Robot) -> None:
    if trouble := robot.readings.trouble():
        raise RobotRlError(
            f"{trouble}. Check the robot's cable, and the terminal of its launch file."
        )


def one_robot(robot: Robot) -> None:
    topic = robot.readings.pose.topic
    if (count := robot.node.count_publishers(topic)) > 1:
        raise InputError(
            f"{count} robots publish {topic}. Give each robot and simulator a ROS domain or a "
            "namespace of its own."
        )


def one_commander(robot: Robot, ours: str = WATCHDOG_NODE) -> None:
    """Checks that the only publisher of targets is the node whose name starts with `ours`."""
    for topic in robot.command_topics:
        names = [info.node_name for info in robot.node.get_publishers_info_by_topic(topic)]
        if own := next((name for name in names if name.startswith(ours)), None):
            names.remove(own)
        if names:
            raise InputError(
                f"{names[0]} also publishes {topic}, and a controller with two sources drops or "
                "mixes their targets. Stop it."
            )


def targets_are_heard(robot: Robot) -> None:
    name = robot.controller.name
    for topic, key in zip(robot.command_topics, ("target_topic", "wrench_topic"), strict=False):
        listeners = robot.node.get_subscriptions_info_by_topic(topic)
        profiles = [listener.qos_profile for listener in listeners if listener.node_name == name]
        if not profiles:
            raise InputError(
                f"{name} does not listen to {topic}. Load the controller, or correct "
                f"rig.ros.controller.name and {key}."
            )
        # Ours is reliable, which suits any listener, and volatile, so no old target is replayed.
        if any(profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles):
            raise InputError(
                f"the QoS of {name} on {topic} is transient local, so it would hear no target. "
                "Make its subscription volatile."
            )


async def controller_is_suitable(robot: Robot) -> set[str]:
    """Checks the controller's version and gains. Returns its parameter names, which identify it."""
    names = await robot.controller.list_parameters()
    crisp.require_suitable(names, robot.rig.impedance)
    if fzi.is_fzi(names):
        await soon(fzi.hears_the_sensor, robot)
        await fzi.gains_suit_the_rig(robot)
    return names


def frames_agree(robot: Robot) -> None:
    state_is_fresh(robot)
    theirs = robot.readings.controller_pose
    if theirs.age_s > robot.bridge.stale_s:
        raise InputError(
            f"nothing arrives on {theirs.topic}, so the controller's tool frame cannot be checked. "
            "Activate what publishes it, or correct rig.ros.controller.pose_topic."
        )
    for topic in (robot.readings.pose, theirs):
        if (frame := topic.message.header.frame_id) != robot.ros.base_frame:
            raise InputError(
                f"{topic.topic} is in the frame '{frame}', not '{robot.ros.base_frame}'. Make "
                "rig.ros.base_frame and the controller's base frame the robot's own."
            )
    apart_m, apart_rad = robot.state().pose.distance_to(pose_from(theirs.message.pose))
    if not (apart_m <= ACCEPTED_M and apart_rad <= ACCEPTED_RAD):
        raise InputError(
            f"the robot's and the controller's tool frames are {apart_m * 1e3:.0f} mm and "
            f"{apart_rad:.2f} rad apart, so a target would make the arm jump. Set the "
            f"controller's {robot.ros.controller.tool_parameter} to the tool that the robot is "
            "set up with (a Franka's flange and its hand's TCP are 103 mm apart)."
            + ("" if robot.franka else " Give a UR's driver its kinematics_params_file.")
        )


async def tool_names_agree(robot: Robot) -> None:
    """Checks that the controller moves the tool frame that its pose broadcaster reports."""
    settings = robot.ros.controller
    if settings.pose_broadcaster is None:
        return
    key, nodes = settings.tool_parameter, (settings.name, settings.pose_broadcaster)
    tools = [(await robot.controller.read(node, [key]))[key] for node in nodes]
    if tools[0] != tools[1]:
        raise InputError(
            f"{nodes[0]} moves the tool frame {tools[0]}, but {nodes[1]} reports {tools[1]}. "
            f"Give both the same {key}."
        )


def resting_force_n(robot: Robot) -> float:
    """Returns the force that the robot will report once it has been given the rig's payload."""
    state, unset_kg = robot.state(), 0.0
    if robot.franka:
        unset_kg = robot.franka.settings.payload.mass_kg - robot.franka.payload().m
    in_base_n = state.pose.rotation.apply(state.wrench.force_n)
    return float(np.linalg.norm(in_base_n - [0, 0, unset_kg * _GRAVITY_M_S2]))


def wrench_is_at_rest(robot: Robot) -> None:
    if (force_n := resting_force_n(robot)) > robot.bridge.limits.resting_force_n:
        raise InputError(
            f"the resting tool reads {force_n:.1f} N, as if the payload were wrong by "
            f"{force_n / _GRAVITY_M_S2:.2f} kg. Free the tool if it touches anything; otherwise "
            "correct "
            + ("rig.ros.franka.payload." if robot.franka else "the payload and zero the sensor.")
        )


def tool_is_in_cell(robot: Robot) -> None:
    position_m, limits = robot.state().pose.position_m, robot.bridge.limits
    outside_m = np.abs(position_m - np.clip(position_m, limits.low_m, limits.high_m)).max()
    if outside_m > limits.leash_m:
        raise InputError(
            f"the tool is at {position_m.round(3).tolist()} m, outside rig.bridge.limits. Guide "
            "it inside by hand, or correct the limits."
        )
