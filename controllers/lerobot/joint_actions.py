"""Turns a pose that joints ask for, a leader's or a policy's, into the task's ordinary action."""

import numpy as np

from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.core.actions import CLOSE, OPEN
from robot_rl.core.geometry import Pose
from robot_rl.core.state_dict import Arrays
from robot_rl.settings.schema.task import TaskSettings

_DEADBAND = np.repeat([1e-4, 1e-3], 3)  # So that a leader at rest gives exactly zero.


def action_towards(arm: ServoArm, task: TaskSettings, pose: Pose, closed: bool) -> np.ndarray:
    offset = arm.setpoint.offset_to(pose)
    motion = task.layout.chosen(offset * (np.abs(offset) > _DEADBAND) / task.step_scale)
    return task.layout.joined(motion / max(1, np.abs(motion).max()), CLOSE if closed else OPEN)


class JointActions:
    """A `JointRobot`, for a base policy that was trained on LeRobot's own recording."""

    def __init__(self, arm: ServoArm, task: TaskSettings) -> None:
        self._arm, self._task = arm, task
        self._keys = [f"{name}.pos" for name in arm.servos.motors]

    def raw_observation(self) -> Arrays:
        servos = self._arm.servos
        frames = {f"images/{name}": servos.observation[name] for name in servos.cameras}
        return frames | {"state": np.array([servos.observation[key] for key in self._keys], "f4")}

    def action_towards(self, positions: np.ndarray) -> np.ndarray:
        arm = self._arm
        goals_rad, gripper = arm.servos.decoded(dict(zip(self._keys, positions, strict=True)))
        closed = bool(arm.settings.gripper and arm.settings.gripper.opening(gripper) < 0.5)
        # It learned the servos' goals, which allow for the sag already.
        return action_towards(arm, self._task, arm.kinematics.pose(goals_rad - arm.sag_rad), closed)
