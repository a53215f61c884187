"""A person as the `Operator`: a touch takes over, and letting go hands back after a moment."""

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.episode import Observation, Source
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import OperatorInput
from robot_rl.core.settings import PersonSettings
from robot_rl.runtime.controls import Controls


class Person:
    source: Source = "human"

    def __init__(self, controls: Controls, settings: PersonSettings, period_s: float) -> None:
        self._controls, self._heading_rad = controls, settings.heading_rad
        self._hand_back_steps = round(settings.hand_back_s / period_s)
        self._rest_steps = 0

    def begin_episode(self) -> None:
        self._rest_steps = 0

    def act(self, observation: Observation) -> OperatorInput:
        push = self._controls.push
        if push.any():
            self._rest_steps = self._hand_back_steps
        elif self._rest_steps:  # A stick passes through its centre on the way to the other side.
            self._rest_steps -= 1
        else:
            return OperatorInput()
        return OperatorInput(along_tool_axes(push, self._heading_rad, observation.tool_pose))


def along_tool_axes(push: np.ndarray, heading_rad: float, tool: Pose) -> np.ndarray:
    """People think in the room's axes, and actions are along the tool's."""
    turn = tool.rotation.inv() * Rotation.from_rotvec([0, 0, heading_rad])
    return np.clip(turn.apply(push.reshape(2, 3)).ravel(), -1, 1).astype(np.float32)
