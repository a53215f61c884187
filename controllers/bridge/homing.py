"""Homing under the impedance controller, so that it stops and gives way like any other motion.

The tool follows a straight path in joint space, and the controller's nullspace brings the elbow
along. The driver's own joint move is not used: it is stiff, and it ignores a cancel.
"""

import asyncio
import dataclasses
import time

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.bridge.guard import Guard
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.fr3_kinematics import frames
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Fault
from robot_rl.settings.schema.ros import HomingSettings

_STEP_S = 0.02
_CHECK_STEP_RAD = 0.01
_SPEED_M_S, _SPEED_RAD_S = 0.05, 0.3  # Of the tool, at most.
_POSTURE_STIFFNESS_NM_RAD = 1.0  # At least, or friction would keep the elbow where it is.
_BEHIND = np.array([0.02, 0.15, 0.15])  # The path waits for a larger lag: tool m, rad; joint rad.
_ARRIVED = np.array([0.005, 0.03, 0.05])
_STUCK_S = 2.0
_RETRACT_SLACK = 0.1
_SETTLE_S = 0.5


def require_homing(robot: Robot, is_workcell_given: bool) -> None:
    if robot.franka is None:
        raise InputError(f"rig={robot.rig.name} has no homing: that needs a Franka.")
    if not is_workcell_given:
        raise InputError(
            "homing moves a real arm within the workcell's box, and nobody gave the bridge one. "
            "Measure your workcell, and start it again with rig.bridge.limits.low_m and high_m."
        )


async def home(robot: Robot, guard: Guard) -> None:
    assert robot.franka
    if guard.fault:
        raise RobotRlError(f"the arm cannot be homed: {guard.fault.reason}.")
    settings = robot.franka.settings.homing
    retract_m = max(0.0, guard.room_behind_m(settings.retract_m))
    await guard.back_off(retract_m, _RETRACT_SLACK * settings.retract_m)
    await asyncio.sleep(_SETTLE_S)
    path = _Path(robot, settings)
    path.require_clear()
    if guard.fault:
        raise RobotRlError(f"homing was stopped: {guard.fault.reason}.")
    gains = robot.controller.gains
    firm = max(gains.nullspace_stiffness_nm_rad, _POSTURE_STIFFNESS_NM_RAD)
    try:
        guard.targets.settle(robot.readings.joints_rad)
        await robot.controller.set_gains(
            dataclasses.replace(gains, nullspace_stiffness_nm_rad=firm)
        )
        await _follow(path, robot, guard)
        await robot.controller.set_gains(gains)
    except BaseException:
        guard.trip(Fault("homing was cut short"))  # Engaging again sets the gains back.
        raise


async def _follow(path: "_Path", robot: Robot, guard: Guard) -> None:
    fraction, duration_s, advanced_at_s = 0.0, path.duration_s(), time.monotonic()
    while True:
        joints_rad, tool = path.at(fraction)
        guard.command_with_posture(tool, joints_rad)
        await asyncio.sleep(_STEP_S)
        if guard.fault:
            raise RobotRlError(f"homing was stopped: {guard.fault.reason}.")
        joints_off_rad = np.abs(joints_rad - robot.readings.joints_rad).max()
        off = np.array([*robot.state().pose.distance_to(tool), joints_off_rad])
        if fraction < 1 and np.all(off < _BEHIND):
            step_s = min(time.monotonic() - advanced_at_s, 2 * _STEP_S)  # No catching up.
            fraction, advanced_at_s = min(1.0, fraction + step_s / duration_s), time.monotonic()
        elif np.all(off < _ARRIVED) and time.monotonic() - advanced_at_s > _SETTLE_S:
            return guard.targets.settle(joints_rad)
        elif time.monotonic() - advanced_at_s > _STUCK_S + robot.bridge.diagnosis_s:
            raise RobotRlError(
                f"homing is stuck, with the tool {off[0] * 1e3:.0f} mm and a joint {off[2]:.2f} "
                "rad off its path. Clear the way, or guide the arm nearer to its home by hand."
            )


class _Path:
    """The straight path in joint space from the arm's current posture to its home posture."""

    def __init__(self, robot: Robot, settings: HomingSettings) -> None:
        self._settings, self._workcell = settings, robot.bridge.limits
        self._start_rad = robot.readings.joints_rad
        self._to_go_rad = np.array(settings.joints_rad) - self._start_rad
        self._tool_on_flange = robot.state().pose.relative_to(_flange(self._start_rad))
        steps = 2 + int(np.abs(self._to_go_rad).max() / _CHECK_STEP_RAD)
        samples_rad = np.linspace(self._start_rad, settings.joints_rad, steps)
        flanges = np.array([frames(joints_rad)[-1] for joints_rad in samples_rad])
        self._flange_m, self._turns = flanges[:, :3, 3], Rotation.from_matrix(flanges[:, :3, :3])
        self._tool_m = flanges.dot([*self._tool_on_flange.position_m, 1])[:, :3]

    def at(self, fraction: float) -> tuple[np.ndarray, Pose]:
        joints_rad = self._start_rad + fraction * self._to_go_rad
        return joints_rad, self._tool_on_flange.placed_in(_flange(joints_rad))

    def duration_s(self) -> float:
        longest_step_m = np.linalg.norm(np.diff(self._tool_m, axis=0), axis=1).max()
        longest_step_rad = (self._turns[:-1].inv() * self._turns[1:]).magnitude().max()
        return max(
            _STEP_S,
            np.abs(self._to_go_rad).max() / self._settings.speed_rad_s,
            longest_step_rad * len(self._turns) / min(_SPEED_RAD_S, self._workcell.speed_rad_s),
            longest_step_m * len(self._tool_m) / min(_SPEED_M_S, self._workcell.speed_m_s),
        )

    def require_clear(self) -> None:
        clear = self._settings.clear_low_m, self._settings.clear_high_m
        clear_name = "the clear volume of rig.ros.franka.homing"
        # The retraction may have left the tool on a face of the workcell's box, or just beyond it.
        workcell = (
            np.minimum(self._workcell.low_m, self._tool_m[0]) - _ARRIVED[0],
            np.maximum(self._workcell.high_m, self._tool_m[0]) + _ARRIVED[0],
        )
        for part, path_m, (low_m, high_m), box in (
            ("tool", self._tool_m, clear, clear_name),
            ("flange", self._flange_m, clear, clear_name),
            ("tool", self._tool_m, workcell, "rig.bridge.limits"),
        ):
            if (outside := np.any((path_m < low_m) | (path_m > high_m), axis=1)).any():
                raise InputError(
                    f"homing is refused: its path takes the {part} to "
                    f"{path_m[outside][0].round(3).tolist()} m, outside {box}. Guide the arm "
                    "nearer to its home by hand, or correct rig.ros.franka.homing.joints_rad."
                )


def _flange(joints_rad: np.ndarray) -> Pose:
    frame = frames(joints_rad)[-1]
    return Pose(frame[:3, 3], Rotation.from_matrix(frame[:3, :3]))
