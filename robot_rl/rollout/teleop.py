"""Teleoperation. Any input starts an intervention, which ends a moment after the input does."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import CLOSE, MOTION_SIZE, OPEN, STAY, state_key
from robot_rl.core.episode import Observation, Source
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import OperatorInput
from robot_rl.rollout.controls import Controls
from robot_rl.settings.schema.root import TeleopSettings
from robot_rl.settings.schema.task import TaskSettings

if TYPE_CHECKING:
    from robot_rl.controllers.lerobot.leader import Leader

_PUSHES, _MIN_EFFECT = np.eye(MOTION_SIZE), 0.1


class Teleoperator:
    """An `Operator` who drives one arm at a time. The other arm rests during an intervention."""

    source: Source = "human"
    leader: "Leader | None" = None

    def __init__(self, controls: Controls, settings: TeleopSettings, task: TaskSettings) -> None:
        self._controls, self._layout = controls, task.layout
        self._headings_rad = settings.heading_rad, settings.heading_rad - settings.second_base_rad
        self._hand_back_steps = round(settings.hand_back_s / task.period_s)
        self.arm = 0
        self.begin_episode()

    def begin_episode(self) -> None:
        self._rest_steps = 0
        self._toggles: set[int] = set()  # Arms whose gripper command waits for the fingers to stop.

    @property
    def is_driving(self) -> bool:
        return bool(self._controls.teleop_action.any() or (self.leader and self.leader.has_arm))

    def switch_arm(self) -> None:
        self.arm = (self.arm + 1) % len(self._layout.arms)

    def toggle_gripper(self) -> None:
        if self.leader and self.leader.has_arm:
            self.leader.toggle_gripper()
        else:
            self._toggles ^= {self.arm}

    def act(self, observation: Observation) -> OperatorInput:
        if self.leader and self.leader.has_arm:
            return self.leader.act(observation)
        teleop_action = self._controls.teleop_action
        if teleop_action.any() or self._toggles:
            self._rest_steps = self._hand_back_steps
        elif self._rest_steps:  # A stick passes through its centre on the way to the other side.
            self._rest_steps -= 1
        else:
            return OperatorInput()
        motions = np.zeros((len(self._layout.arms), MOTION_SIZE))
        heading_rad, tool = self._headings_rad[self.arm], observation.tool_poses[self.arm]
        motions[self.arm] = along_tool_axes(teleop_action, heading_rad, tool)
        grips = [self._grip(arm, observation) for arm in self._layout.gripper_arms]
        return OperatorInput(self._layout.joined(self._layout.chosen(motions), np.array(grips)))

    def _grip(self, arm: int, observation: Observation) -> float:
        if arm not in self._toggles or observation.state[state_key(arm, "gripper_moving")]:
            return STAY
        self._toggles.remove(arm)
        return OPEN if observation.state[state_key(arm, "gripper_closed")] else CLOSE


def input_axes(settings: TeleopSettings, task: TaskSettings) -> np.ndarray:
    """For each of the device's axes, whether it moves a tool at its start along `task.axes`."""
    headings_rad = settings.heading_rad, settings.heading_rad - settings.second_base_rad
    effects = [
        [
            task.layout.chosen(along_tool_axes(push, heading_rad, arm.reset.start))
            for push in _PUSHES
        ]
        for arm, heading_rad in zip(task.arms, headings_rad, strict=False)
    ]
    return np.abs(effects).max(axis=(0, 2)) > _MIN_EFFECT


def along_tool_axes(teleop_action: np.ndarray, heading_rad: float, tool: Pose) -> np.ndarray:
    """Turns a teleop action from the room's axes, in which people think, into the tool's."""
    turn = tool.rotation.inv() * Rotation.from_rotvec([0, 0, heading_rad])
    return np.clip(turn.apply(teleop_action.reshape(2, 3)).ravel(), -1, 1).astype(np.float32)
