"""The numbers of an action: for each arm, one for each axis and then one for its gripper."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

ArmName = Literal["first", "second"]
ARM_NAMES: tuple[ArmName, ...] = ("first", "second")
Axis = Literal["x", "y", "z", "rx", "ry", "rz"]  # Along and about the tool's axes.
AXES: tuple[Axis, ...] = get_args(Axis)
MOTION_SIZE = len(AXES)
CLOSE, STAY, OPEN = -1.0, 0.0, 1.0


def state_key(arm: int, field: str) -> str:
    return f"second/{field}" if arm else field


@dataclass(frozen=True)
class ActionLayout:
    has_gripper: tuple[bool, ...] = (False,)  # For each arm.
    axes: tuple[Axis, ...] = AXES

    @property
    def arms(self) -> range:
        return range(len(self.has_gripper))

    @property
    def gripper_arms(self) -> list[int]:
        return [arm for arm in self.arms if self.has_gripper[arm]]

    @property
    def size(self) -> int:
        return len(self.axes) * len(self.arms) + len(self.gripper_arms)

    @property
    def gripper_columns(self) -> np.ndarray:
        after_motions = [len(self.axes) * (arm + 1) for arm in self.gripper_arms]
        return np.array(after_motions, int) + np.arange(len(after_motions))

    @property
    def motion_columns(self) -> np.ndarray:
        return np.delete(np.arange(self.size), self.gripper_columns)

    @property
    def is_free(self) -> np.ndarray:
        """For each of the six axes, whether an action moves it."""
        return np.isin(AXES, self.axes)

    def chosen(self, motions: np.ndarray) -> np.ndarray:
        """From six numbers for each arm along the last dimension, keeps those of `axes`."""
        return motions[..., self._columns(motions.shape[-1] // MOTION_SIZE)]

    def on_all_axes(self, actions: np.ndarray) -> np.ndarray:
        """The actions' motions, with six numbers for each arm along the last dimension."""
        motions = np.zeros((*actions.shape[:-1], MOTION_SIZE * len(self.arms)), actions.dtype)
        motions[..., self._columns(len(self.arms))] = actions[..., self.motion_columns]
        return motions

    def _columns(self, arms: int) -> list[int]:
        return [MOTION_SIZE * arm + AXES.index(axis) for arm in range(arms) for axis in self.axes]

    def joined(self, motions: np.ndarray, grips: np.ndarray | float = STAY) -> np.ndarray:
        action = np.empty(self.size, np.float32)
        action[self.motion_columns], action[self.gripper_columns] = np.ravel(motions), grips
        return action
