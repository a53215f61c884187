"""The scripted motion between episodes. It goes through the same limits as the policy."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.safety import SafeArm
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Clock
from robot_rl.core.task_settings import ResetSettings

_Z = np.array([0.0, 0, 1])
_RETRACT_SLACK = 0.2  # The share of the retract that may be left when the next move begins.


class ResetScript:
    def __init__(self, settings: ResetSettings, period_s: float, clock: Clock) -> None:
        self._settings, self._period_s, self._clock = settings, period_s, clock

    def retract(self, arm: SafeArm) -> None:
        """Backs out along the start pose's z axis, so that a part leaves its fixture straight.

        Any tilt is undone on the way: a tilted part wedges, and pulling only tightens it.
        """
        arm.recover()
        retract_m, pose = self._settings.retract_m, arm.read().pose
        inwards = self._settings.start.rotation.apply(_Z)
        levelling, _ = Rotation.align_vectors(inwards, pose.rotation.apply(_Z))
        goal = arm.clip(Pose(pose.position_m - retract_m * inwards, levelling * pose.rotation))
        self._move(arm, goal, _RETRACT_SLACK * retract_m, math.pi, "retract")

    def move_to_start(self, arm: SafeArm, rng: np.random.Generator) -> None:
        settings, nominal = self._settings, self._settings.start
        for index, waypoint in enumerate(settings.waypoints or ()):
            goal, what = Pose.from_array(waypoint), f"reach waypoints[{index}]"
            self._move(arm, goal, settings.tolerance_m, settings.tolerance_rad, what)
        shift_m = rng.uniform(-1, 1, 3) * settings.spread_m
        start = Pose(nominal.position_m + shift_m, nominal.rotation)
        self._move(arm, start, settings.tolerance_m, settings.tolerance_rad, "reach the start")

    def _move(
        self, arm: SafeArm, goal: Pose, tolerance_m: float, tolerance_rad: float, what: str
    ) -> None:
        """Returns once the measured pose has arrived. Otherwise holds the arm and raises."""
        stride_m = self._settings.speed_m_s * self._period_s
        stride_rad = self._settings.speed_rad_s * self._period_s
        waypoint = arm.read().pose
        for _ in range(math.ceil(self._settings.timeout_s / self._period_s)):
            waypoint = waypoint.towards(goal, stride_m, stride_rad)
            self._clock.beat()
            arm.command(waypoint)
            self._clock.tick()
            left_m, left_rad = arm.read().pose.distance_to(goal)
            if arm.fault:
                raise Interrupted(f"the reset could not {what}: {arm.fault.reason}. The arm holds.")
            if left_m <= tolerance_m and left_rad <= tolerance_rad:
                return
        arm.hold()
        raise RobotRlError(
            f"the reset could not {what} in {self._settings.timeout_s:g} s: the tool is still "
            f"{left_m * 1e3:.0f} mm and {left_rad:.2f} rad away. The arm holds. Free it, and run "
            "the command again."
        )
