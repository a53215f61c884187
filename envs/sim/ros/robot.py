"""The behaviour of an FR3 and its driver, including their faults and quirks, without ROS."""

import threading
import time
from collections.abc import Callable

import numpy as np

from robot_rl.core.geometry import Pose, Wrench
from robot_rl.core.log import log
from robot_rl.core.protocols import ArmState
from robot_rl.envs.sim.arm import SimArm

CONTROLLER = "cartesian_impedance_controller"
BROADCASTERS = ("joint_state_broadcaster", "franka_robot_state_broadcaster", "pose_broadcaster")
FAULTS = {
    "reflex": "the robot stops as if it had collided",
    "user_stop": "the user stop goes down",
    "silence": "state no longer arrives, as with a broken cable",
    "singularity": "the wrench reads zero, as it does near a singularity",
    "seize": "the arm does not move",
    "miscalibrate": "the controller's model is 4.5 mm and 0.018 rad off the robot's",
    "hang_service": "services do not answer",
    "hang_gripper": "the gripper's actions do not finish",
    "freeze_cameras": "frames no longer arrive",
}
_IDLE, _MOVE, _REFLEX, _USER_STOPPED = 1, 2, 4, 5
_GRAVITY_M_S2 = 9.81
_DRIVER_RATE_NM_S = 1000.0
_WAIT_S = 0.005


class SimRobot:
    """One robot's state. ROS callbacks and the physics run in separate threads, under `lock`."""

    def __init__(self, arm: SimArm, rate_hz: int, beside: "SimRobot | None" = None) -> None:
        self.arm = arm
        self.torque_path = arm.output_stage = TorquePath(rate_hz)
        self.lock: threading.RLock = beside.lock if beside else threading.RLock()
        self.faults: set[str] = set()
        self.active = set(BROADCASTERS)
        self.hardware_is_active, self.has_error, self.is_closing = True, False, False
        self.payload_kg, self.payload_centre_m = 0.0, np.zeros(3)
        self.reflex_wrench = np.full(6, 20.0)  # Until it is told otherwise, light contact trips.
        self.target: Pose | None = None  # Heard, and not yet applied.
        self.posture_rad: np.ndarray | None = None  # Likewise.
        self.feed_forward = np.zeros(6)  # It stays for ever, even while the controller is inactive.

    @property
    def is_moving(self) -> bool:
        return CONTROLLER in self.active

    @property
    def may_move(self) -> bool:
        return self.hardware_is_active and not self.has_error and "user_stop" not in self.faults

    def mode(self) -> int:
        if "user_stop" in self.faults:
            return _USER_STOPPED
        return _REFLEX if self.has_error else _MOVE if self.is_moving else _IDLE

    def read(self) -> ArmState:
        """Returns the state. The arm carries no payload, so one that is set reads as a force."""
        state = self.arm.read()
        if not self.payload_kg:
            return state
        weight_n = state.pose.rotation.inv().apply([0, 0, -self.payload_kg * _GRAVITY_M_S2])
        wrench = Wrench(state.wrench.force_n + weight_n, state.wrench.torque_nm)
        return ArmState(state.pose, state.twist, wrench)

    def before_physics(self) -> None:
        self.arm.braked = "seize" in self.faults or not self.is_moving
        if self.target and not self.arm.braked:
            self.arm.command(self.target)
            self.target = None
        self.arm.set_feed_forward(self.feed_forward)
        if self.posture_rad is not None and not self.arm.braked:
            self.arm.set_posture(self.posture_rad)
            self.posture_rad = None

    def after_physics(self) -> ArmState:
        state = self.read()
        if "reflex" in self.faults or np.any(np.abs(state.as_array()[13:]) > self.reflex_wrench):
            self.faults.discard("reflex")
            self._stop("a reflex")
        elif "user_stop" in self.faults and self.is_moving:
            self._stop("the user stop")
        return state

    def switch(self, activate: list[str], deactivate: list[str]) -> bool:
        """Switches controllers strictly: all of them or none. Returns whether it did."""
        inactive = {CONTROLLER, *BROADCASTERS} - self.active if self.hardware_is_active else set()
        if not self.may_move:
            inactive.discard(CONTROLLER)
        if not (inactive >= set(activate) and self.active >= set(deactivate)):
            return False
        self.active = (self.active | set(activate)) - set(deactivate)
        if CONTROLLER in activate + deactivate:
            self.arm.rest_at(self.arm.joints_rad)  # A target heard meanwhile stays in `target`.
            self.torque_path.restart_driver()
        for verb, names in (("Deactivated", deactivate), ("Activated", activate)):
            if names:
                log(f"{verb} {', '.join(names)}.")
        return True

    def wait_while(self, condition: Callable[[], bool]) -> None:
        """Blocks a callback's thread while `condition` holds. Call it without the lock."""
        while condition() and not self.is_closing:
            time.sleep(_WAIT_S)

    def hang_if_told(self) -> None:
        self.wait_while(lambda: "hang_service" in self.faults)

    def _stop(self, cause: str) -> None:
        """Stops the robot. If it was moving, its driver goes silent without giving the cause."""
        if self.is_moving:
            self.hardware_is_active, self.active = False, set()
            self.arm.rest_at(self.arm.joints_rad)
        if not self.has_error:
            log(f"Stopped by {cause}.")
        self.has_error = True


class TorquePath:
    """Passes a torque through crisp's rate limit and filter, then the driver's rate limit."""

    def __init__(self, rate_hz: int) -> None:
        self.max_step_nm, self.new_weight = 0.5, 0.5
        self._driver_step_nm = _DRIVER_RATE_NM_S / rate_hz
        self._controller_nm, self._driver_nm = np.zeros(7), np.zeros(7)

    def restart_driver(self) -> None:
        """Zeroes the driver's torque. The controller keeps the torque that it stopped with."""
        self._driver_nm = np.zeros(7)

    def __call__(self, wanted_nm: np.ndarray) -> np.ndarray:
        step_nm = (wanted_nm - self._controller_nm).clip(-self.max_step_nm, self.max_step_nm)
        self._controller_nm += self.new_weight * step_nm
        step_nm = self._controller_nm - self._driver_nm
        self._driver_nm += step_nm.clip(-self._driver_step_nm, self._driver_step_nm)
        return self._driver_nm
