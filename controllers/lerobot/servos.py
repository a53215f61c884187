"""A LeRobot robot's joints, gripper and frames, read and written in our units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robot_rl.controllers.lerobot.devices import ROBOT_KEY, describe, joint_names
from robot_rl.core.errors import Interrupted, unknown
from robot_rl.settings.schema.lerobot import LeRobotSettings


class Servos:
    """A call that fails raises `Interrupted`. The servos then stay at their last goals."""

    def __init__(self, robot: Any, settings: LeRobotSettings) -> None:
        """The robot need not be connected yet."""
        self._robot, self._unit_rad = robot, settings.unit_rad
        self.motors = joint_names(robot, ROBOT_KEY)
        self._gripper = settings.gripper.joint if settings.gripper else None
        if self._gripper and self._gripper not in self.motors:
            raise unknown("rig.lerobot.gripper.joint", self._gripper, self.motors)
        self.joints = [name for name in self.motors if name != self._gripper]
        shapes = {n: s for n, s in robot.observation_features.items() if isinstance(s, tuple)}
        self.cameras = [name for name, shape in shapes.items() if shape[2:] == (3,)]
        self.observation: dict[str, Any] = {}  # The last one, as LeRobot gave it.

    def read(self) -> tuple[np.ndarray, float]:
        try:
            self.observation = self._robot.get_observation()
            joints_rad, gripper = self.decoded(self.observation)
        except Exception as error:  # A plugin may raise anything.
            raise Interrupted(f"the robot cannot be read: {describe(error)}") from None
        if not np.isfinite([*joints_rad, gripper]).all():
            raise Interrupted("the robot reports a position that is not finite")
        return joints_rad, gripper

    def write(self, joints_rad: np.ndarray, gripper: float) -> None:
        try:
            self._robot.send_action(self.encoded(joints_rad, gripper))
        except Exception as error:
            raise Interrupted(f"the robot takes no goal: {describe(error)}") from None

    def decoded(self, positions: Mapping[str, Any]) -> tuple[np.ndarray, float]:
        """The joints in radians, and the gripper in its own units."""
        joints = np.array([positions[f"{name}.pos"] for name in self.joints], float)
        gripper = float(positions[f"{self._gripper}.pos"]) if self._gripper else 0.0
        return joints * self._unit_rad, gripper

    def encoded(self, joints_rad: np.ndarray, gripper: float) -> dict[str, float]:
        by_joint = dict(zip(self.joints, joints_rad / self._unit_rad, strict=True))
        return {f"{name}.pos": float(by_joint.get(name, gripper)) for name in self.motors}
