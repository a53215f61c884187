"""Checks of the robot on ROS 2."""

import asyncio
import os
import re
import time
from pathlib import Path

from packaging.version import Version

from robot_rl.commands.doctor.finding import Finding, failure
from robot_rl.controllers.bridge import checks
from robot_rl.controllers.bridge.ros import crisp, fzi
from robot_rl.controllers.bridge.ros.franka import Mode
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.transport.ros import ros_node

_DRIVER, _OLDEST_DRIVER = "franka_hardware", "3.3.0"
_COUNT_S = 2.0


def examine_robot(rig: RigSettings) -> dict[str, Finding]:
    _, ros = rig.on_ros()
    found = {_DRIVER: _driver_version()} if rig.real and ros.franka else {}
    try:
        with ros_node(ros.network, "robot_rl_doctor") as node:
            return found | asyncio.run(_examine(Robot(node, rig)))
    except InputError as error:
        return found | {"ROS 2": failure(error)}


def _driver_version() -> Finding:
    fix = f"Where the robot's driver runs, build and source {_DRIVER} {_OLDEST_DRIVER} or later."
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        manifest = Path(prefix, "share", _DRIVER, "package.xml")
        text = manifest.read_text() if manifest.is_file() else ""
        if found := re.search(r">\s*([\d.]+)\s*</version>", text):
            if Version(found[1]) < Version(_OLDEST_DRIVER):
                return Finding("fail", f"version {found[1]} is too old", fix)
            return Finding("ok", f"version {found[1]}")
    return Finding("warn", "not in this shell's workspace, so its version is unknown", fix)


async def _examine(robot: Robot) -> dict[str, Finding]:
    in_order = {
        "topics": _topics,
        "rates": _rates,
        "targets and QoS": _targets,
        "controller": _controller,
        "controller parameters": _parameters,
        "tool frames": _frames,
        "resting wrench": _wrench,
        "robot": _position_and_mode,
    }
    found = dict.fromkeys(in_order, Finding("skip", "needs the topics"))
    for name, check in in_order.items():
        try:
            found[name] = Finding("ok", await check(robot))
        except RobotRlError as error:
            found[name] = failure(error)
        if found["topics"].status == "fail":
            break
    return found


async def _topics(robot: Robot) -> str:
    for check in (checks.state_is_published, checks.state_is_fresh, checks.one_robot):
        await checks.soon(check, robot)
    return f"one robot publishes its state on ROS domain {robot.node.context.get_domain_id()}"


async def _rates(robot: Robot) -> str:
    counts = dict.fromkeys(robot.readings.topics, 0)
    end_s = time.monotonic() + _COUNT_S
    while time.monotonic() < end_s:
        for topic in counts:
            counts[topic] += topic.poll()
        time.sleep(0.0005)
    slowest = min(counts, key=counts.__getitem__)
    rate_hz, min_hz = counts[slowest] / _COUNT_S, robot.ros.state.min_rate_hz
    if rate_hz < min_hz:
        raise RobotRlError(
            f"{slowest.topic} arrives at {rate_hz:.0f} Hz, below {min_hz:g} Hz. Raise its "
            "publisher's rate, or take load off this machine and the network."
        )
    return f"state arrives at {rate_hz:.0f} Hz or more"


async def _targets(robot: Robot) -> str:
    await checks.soon(checks.targets_are_heard, robot)
    checks.one_commander(robot)
    return f"{robot.controller.name} can hear {robot.target_topic}, and nothing else commands it"


async def _controller(robot: Robot) -> str:
    names = await checks.controller_is_suitable(robot)
    if crisp.is_crisp(names):
        return f"crisp_controllers, {crisp.release(names)} by its parameters"
    if fzi.is_fzi(names):
        return "FZI's; it hears the force sensor, and its gains suit the rig's damping"
    return "neither crisp's nor FZI's, so only its parameters are checked"


async def _parameters(robot: Robot) -> str:
    state = "active" if await robot.controller.is_active() else "inactive"
    different = await robot.controller.difference_from(robot.rig.gains("task"))
    values = f"the bridge will set them ({different})" if different else "they match the rig"
    return f"all exist, and {values}; the controller is {state}"


async def _frames(robot: Robot) -> str:
    await checks.soon(checks.frames_agree, robot)
    await checks.tool_names_agree(robot)
    return "the robot's and the controller's agree"


async def _wrench(robot: Robot) -> str:
    await checks.soon(checks.wrench_is_at_rest, robot)
    return f"{checks.resting_force_n(robot):.1f} N with the rig's payload"


async def _position_and_mode(robot: Robot) -> str:
    checks.tool_is_in_cell(robot)
    if (mode := robot.mode()) in (Mode.USER_STOPPED, Mode.REFLEX, Mode.GUIDING):
        raise RobotRlError(
            f"its mode is {mode.name.lower().replace('_', ' ')}. Let go of the arm and release the "
            "user stop; arming at the bridge then clears any error."
        )
    return f"the tool is at {robot.state().pose.position_m.round(3).tolist()} m, inside the cell"
