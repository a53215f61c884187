"""The bridge's only sender of targets. They reach the controller through the watchdog process."""

import numpy as np

from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.bridge.watchdog_process import WatchdogProcess
from robot_rl.controllers.ros_conversions import floats
from robot_rl.controllers.watchdog import Target
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState


class Targets:
    """A `Drive`. It sends nothing until `start` says that the tool frames were checked."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.watchdog = WatchdogProcess(robot)
        self.is_started = self._moves_posture = False
        self.holding = True

    def replace_failed_watchdog(self) -> None:
        if self.watchdog.has_failed():
            self.watchdog.close()
            self.watchdog, self.is_started = WatchdogProcess(self._robot), False

    def start(self, *, with_posture: bool = False) -> None:
        """Starts sending, with a hold at the measured pose that replaces any earlier hold."""
        self.is_started, self.holding = True, False
        self._moves_posture = with_posture and self._robot.franka is not None
        self.hold()

    def read(self) -> ArmState:
        return self._robot.state()

    def command(self, target: Pose, posture_rad: np.ndarray | None = None) -> None:
        """Sends a target, and optionally a joint posture for the controller's nullspace."""
        self._send(target, posture_rad, is_hold=False)

    def hold(self) -> None:
        if not self.holding:
            self._robot.readings.refresh()  # The last reading is old if the bridge was frozen.
            posture_rad = self._robot.readings.joints_rad if self._moves_posture else None
            self._send(self.read().pose, posture_rad, is_hold=True)

    def settle(self, posture_rad: np.ndarray) -> None:
        """Holds at the measured pose with this posture, which later holds keep."""
        self._send(self.read().pose, posture_rad, is_hold=True)

    def _send(self, target: Pose, posture_rad: np.ndarray | None, is_hold: bool) -> None:
        if not self.is_started:
            return
        readings, has_posture = self._robot.readings, posture_rad is not None
        packet = Target(
            floats(readings.model_offset.for_controller(target).as_array()),
            is_hold,
            None if posture_rad is None else floats(posture_rad),
            floats(readings.joints_rad) if has_posture else None,
        )
        self.watchdog.send(packet)
        self.holding, self._moves_posture = is_hold, has_posture and not is_hold
