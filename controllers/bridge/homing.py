"""Homing in joint space. It bypasses the impedance controller, so the arm is stiff meanwhile."""

import asyncio

import numpy as np

from robot_rl.controllers.bridge.backing_off import back_off
from robot_rl.controllers.bridge.calls import POLL_S
from robot_rl.controllers.bridge.engagement import Engagement
from robot_rl.controllers.bridge.franka import JOINT_TOLERANCE_RAD, Franka
from robot_rl.controllers.bridge.guard import Guard
from robot_rl.controllers.bridge.robot import Robot
from robot_rl.controllers.fr3_kinematics import frames
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.protocols import Fault
from robot_rl.core.ros_settings import HomingSettings

_PATH_STEP_RAD = 0.01
_SLOWEST_RAD_S = 0.002
_RETRACT_SLACK = 0.1
_SETTLE_S = 0.5


async def home(robot: Robot, guard: Guard, engagement: Engagement) -> None:
    if robot.franka is None:
        raise InputError(f"rig={robot.rig.name} has no homing: that needs a Franka.")
    if guard.fault:
        raise RobotRlError(f"the arm cannot be homed: {guard.fault.reason}.")
    settings = robot.franka.settings.homing
    pose = robot.state().pose  # At the top of its limits, a tool is as far back as it may go.
    behind = guard.clip(pose.moved(np.array([0, 0, -settings.retract_m, 0, 0, 0])))
    await back_off(guard, max(0.0, -pose.offset_to(behind)[2]), _RETRACT_SLACK * settings.retract_m)
    await asyncio.sleep(_SETTLE_S)
    _require_clear(robot, np.array(settings.joints_rad), settings)
    try:
        await robot.controller.switch([robot.controller.name], active=False)
        await _move_joints(robot, robot.franka, guard)
        await engagement.activate()
    except BaseException:
        guard.trip(Fault("homing was cut short"))
        raise


async def _move_joints(robot: Robot, franka: Franka, guard: Guard) -> None:
    settings = franka.settings.homing
    goal_rad = np.array(settings.joints_rad)
    to_go_rad = np.abs(goal_rad - robot.readings.joints_rad)
    limits, tool_m = robot.bridge.limits, _path_m(robot, goal_rad)["tool"]
    longest_step_m = np.linalg.norm(np.diff(tool_m, axis=0), axis=1).max(initial=0)
    duration_s = max(
        max(to_go_rad.max(), JOINT_TOLERANCE_RAD) / settings.speed_rad_s,
        longest_step_m * len(tool_m) / limits.speed_m_s,
        to_go_rad.sum() / limits.speed_rad_s,
    )
    # The joints arrive together, so that the path is the straight one that was checked.
    rad_s = np.maximum(to_go_rad / duration_s, _SLOWEST_RAD_S)
    timeout_s = 2 * duration_s + robot.bridge.call_timeout_s
    move = asyncio.create_task(franka.move_joints(goal_rad, rad_s, timeout_s))
    try:
        while not move.done():
            if guard.fault:
                raise RobotRlError(f"homing was stopped: {guard.fault.reason}.")
            _require_clear(robot, robot.readings.joints_rad, settings)
            await asyncio.sleep(POLL_S)
        move.result()
    finally:
        move.cancel()
        await asyncio.wait([move])
    await asyncio.sleep(_SETTLE_S)  # For the last readings.
    if (off_rad := np.abs(goal_rad - robot.readings.joints_rad).max()) > 2 * JOINT_TOLERANCE_RAD:
        raise RobotRlError(f"homing ended with a joint {off_rad:.2f} rad from its goal.")


def _path_m(robot: Robot, goal_rad: np.ndarray) -> dict[str, np.ndarray]:
    """Of the tool and the flange, along the straight way in joint space to `goal_rad`."""
    start_rad = robot.readings.joints_rad
    tool_on_flange = np.linalg.solve(frames(start_rad)[-1], [*robot.state().pose.position_m, 1])
    steps = 1 + int(np.ceil(np.abs(goal_rad - start_rad).max() / _PATH_STEP_RAD))
    flanges = np.array([frames(joints)[-1] for joints in np.linspace(start_rad, goal_rad, steps)])
    return {"tool": flanges.dot(tool_on_flange)[:, :3], "flange": flanges[:, :3, 3]}


def _require_clear(robot: Robot, goal_rad: np.ndarray, settings: HomingSettings) -> None:
    for part, path_m in _path_m(robot, goal_rad).items():
        outside = np.any((path_m < settings.clear_low_m) | (path_m > settings.clear_high_m), axis=1)
        if outside.any():
            raise InputError(
                f"homing is refused: its path takes the {part} to "
                f"{path_m[outside][0].round(3).tolist()} m, outside the clear volume of "
                "rig.ros.franka.homing. Guide the arm nearer to its home by hand."
            )
