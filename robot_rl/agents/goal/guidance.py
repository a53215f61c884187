"""What the agent derives from the predicted goal: a P-controller's action, and the gripper's gate.

`offsets` are the regressor's, in `OFFSET_UNIT`s, with six numbers for each arm.
"""

import numpy as np

from robot_rl.agents.goal.regressor import OFFSET_UNIT
from robot_rl.core.actions import MOTION_SIZE

CLOSE_UP_GAIN = 8.0  # Magnifies the offset near the goal, where a millimetre decides.
_EFFORT = 0.6  # A full push would pin the part against the fixture by friction.
_AT_GOAL_M = 0.01
_NEARNESS_GAIN = 3.0


def towards_goal(offsets: np.ndarray, gain: float = CLOSE_UP_GAIN) -> np.ndarray:
    """The action of a saturating P-controller that heads straight for the goal."""
    return _EFFORT * np.tanh(gain * offsets)


def guidance_weights(offsets: np.ndarray, reach_m: float) -> np.ndarray:
    """Weights that fade with each arm's distance, since the straight way is safe only nearby."""
    distances_m = _norms(offsets)[..., ::2] * OFFSET_UNIT[0]
    return np.exp(-((distances_m / reach_m) ** 2)).repeat(MOTION_SIZE, axis=-1)


def gripper_gate(offsets: np.ndarray) -> np.ndarray:
    """For each arm, whether it is near enough to its goal to command its gripper."""
    return _norms(offsets)[..., ::2] * OFFSET_UNIT[0] < _AT_GOAL_M


def nearness(offsets: np.ndarray) -> np.ndarray:
    """1 at the goal and 0 far from it, in position and in rotation, for each arm."""
    return np.exp(-_NEARNESS_GAIN * _norms(offsets))


def _norms(offsets: np.ndarray) -> np.ndarray:
    return np.linalg.norm(offsets.reshape(*offsets.shape[:-1], -1, 3), axis=-1)
