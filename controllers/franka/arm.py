"""A Franka as a `DirectArm` that also homes, and asks for the operator after the robot stops."""

import contextlib
import time
from collections.abc import Callable, Iterator

from robot_rl.controllers.arm_lock import lock_arm
from robot_rl.controllers.direct_arm import DirectArm
from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.franka.link import DriverLink
from robot_rl.core.errors import InputError, Interrupted, RobotRlError
from robot_rl.core.terminal import Terminal
from robot_rl.settings.schema.rig import RigSettings

_HOMING_M_S, _HOMING_RAD_S, _STEP_S = 0.05, 0.2, 0.02
_MAX_LAG_M, _MAX_LAG_RAD, _PATIENCE_S = 0.02, 0.1, 2.5
_AT_HOME_M, _AT_HOME_RAD, _PROGRESS_RAD = 0.005, 0.05, 0.005


@contextlib.contextmanager
def connect_franka(
    rig: RigSettings, stop: Callable[[], bool] = lambda: False
) -> Iterator["FrankaArm"]:
    with lock_arm(rig), contextlib.closing(DriverLink(rig)) as link:
        arm = FrankaArm(link, rig, DirectArming(Terminal(), stop))
        if rig.home_every_episodes:
            arm.require_home_in_workcell()
        yield arm


class FrankaArm(DirectArm):
    def __init__(self, link: DriverLink, rig: RigSettings, arming: DirectArming) -> None:
        assert rig.franka
        super().__init__(link, rig, arming)
        self.link, self._recoveries_per_minute = link, rig.franka.recoveries_per_minute
        self._recovered_s: list[float] = []

    def recover(self) -> None:
        if (fault := self.link.read().fault) and self.link.report["is_stopped"]:
            now_s = time.monotonic()
            self._recovered_s = [at_s for at_s in self._recovered_s if now_s - at_s < 60]
            is_reflex = fault.terminal
            if is_reflex and len(self._recovered_s) < self._recoveries_per_minute:
                self._recovered_s.append(now_s)
            else:
                self._arming.disarm(fault.reason)
        super().recover()

    def require_home_in_workcell(self) -> None:
        home_m, workcell = self.link.home.position_m, self._workcell
        if (home_m != home_m.clip(workcell.low_m, workcell.high_m)).any():
            raise InputError(
                f"rig.franka.home_rad puts the tool at {home_m.round(3).tolist()} m, outside "
                "rig.limits."
            )

    def home(self, must_stop: Callable[[], bool]) -> None:
        """The tool goes straight there under impedance control, while the elbow is pulled home."""
        self.require_home_in_workcell()
        link, waypoint, nearest_rad = self.link, self.read().pose, float("inf")
        before_s = progressed_s = link.report["time_s"]
        try:
            link.is_homing = True
            while True:
                if must_stop() or (state := self.read()).fault:
                    raise Interrupted("homing was stopped")
                now_s, left_rad = link.report["time_s"], link.report["from_home_rad"]
                if left_rad < _AT_HOME_RAD and state.pose.distance_to(link.home)[0] < _AT_HOME_M:
                    return
                lag_m, lag_rad = state.pose.distance_to(waypoint)
                is_on_its_way = max(waypoint.distance_to(link.home)) > 1e-6
                if is_on_its_way and lag_m < _MAX_LAG_M and lag_rad < _MAX_LAG_RAD:
                    step_s, progressed_s = min(now_s - before_s, 5 * _STEP_S), now_s
                    waypoint = waypoint.towards(
                        link.home, _HOMING_M_S * step_s, _HOMING_RAD_S * step_s
                    )
                elif left_rad < nearest_rad - _PROGRESS_RAD:
                    nearest_rad, progressed_s = left_rad, now_s
                elif now_s - progressed_s > _PATIENCE_S:
                    raise RobotRlError("homing met something.")
                self.command(waypoint)
                before_s = now_s
                time.sleep(_STEP_S)
        finally:
            link.is_homing = False
            self.hold()
