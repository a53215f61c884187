"""What the numbers of an action are: for each arm, six of motion and then one for its gripper."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

ArmName = Literal["first", "second"]
ARM_NAMES: tuple[ArmName, ...] = ("first", "second")
MOTION_SIZE = 6
CLOSE, STAY, OPEN = -1.0, 0.0, 1.0


def state_key(arm: int, field: str) -> str:
    return f"second/{field}" if arm else field


@dataclass(frozen=True)
class ActionLayout:
    has_gripper: tuple[bool, ...] = (False,)  # For each arm.

    @property
    def arms(self) -> range:
        return range(len(self.has_gripper))

    @property
    def gripper_arms(self) -> list[int]:
        return [arm for arm in self.arms if self.has_gripper[arm]]

    @property
    def size(self) -> int:
        return MOTION_SIZE * len(self.arms) + len(self.gripper_arms)

    @property
    def gripper_columns(self) -> np.ndarray:
        after_motions = [MOTION_SIZE * (arm + 1) for arm in self.gripper_arms]
        return np.array(after_motions, int) + np.arange(len(after_motions))

    @property
    def motion_columns(self) -> np.ndarray:
        return np.delete(np.arange(self.size), self.gripper_columns)

    def joined(self, motions: np.ndarray, grips: np.ndarray | float = STAY) -> np.ndarray:
        action = np.empty(self.size, np.float32)
        action[self.motion_columns], action[self.gripper_columns] = np.ravel(motions), grips
        return action
