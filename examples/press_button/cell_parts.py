"""An arm plugin and a camera plugin, with placeholder code where your driver's calls would go."""

import math
import time

import numpy as np

import robot_rl

_LAG_S = 0.15


class MyArm:
    real = True

    def __init__(self, start_m: list[float]) -> None:
        """Connects, and moves nothing."""
        self._pose = self._target = robot_rl.Pose.from_array([*start_m, 1, 0, 0, 0])
        self._read_at_s, self._is_holding = time.monotonic(), True

    def read(self) -> robot_rl.ArmState:
        """The pose is in the base frame. Twist and wrench are along the tool's axes."""
        passed_s, self._read_at_s = time.monotonic() - self._read_at_s, time.monotonic()
        gap = self._pose.offset_to(self._target)
        self._pose = self._pose.moved(gap * (1 - math.exp(-passed_s / _LAG_S)))
        speeds = self._pose.offset_to(self._target) / _LAG_S
        twist = robot_rl.Twist(speeds[:3], speeds[3:])
        return robot_rl.ArmState(self._pose, twist, robot_rl.Wrench(np.zeros(3), np.zeros(3)))

    def command(self, target: robot_rl.Pose) -> None:
        """Sends the impedance controller a target, without waiting."""
        self.read()
        self._target, self._is_holding = target, False

    def hold(self) -> None:
        if not self._is_holding:  # Or it would drift with each call.
            self._target, self._is_holding = self.read().pose, True

    def recover(self) -> None:
        """Returns once the arm will follow targets. Never clear a user stop here."""

    def use_gains(self, purpose: str) -> None:
        """Sets compliant gains for the "task", and stiffer ones for a "reset"."""
        self.hold()


class MyCamera:
    def __init__(self, serial: str) -> None:
        self._grey = int(serial) % 256

    def read(self) -> np.ndarray:
        """Waits for the next frame, and returns it as RGB."""
        time.sleep(1 / 30)
        return np.full((120, 160, 3), self._grey, np.uint8)


if __name__ == "__main__":
    robot_rl.check_arm(MyArm([0.5, 0, 0.15]))
    print("MyArm keeps the promises of an arm.")
