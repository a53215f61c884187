"""The part of the base action that is proportional to the offset from the predicted goal pose.

In a few demonstrations, an error shrinks as the episode goes on, so a network may as well explain
the operator's corrections by the progress. It then ignores an error that comes late. This term
makes feedback the cheaper explanation. Cloning sets its gains, and gates them by the situation.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents.base_policy.examples import NEXT_ACTIONS
from robot_rl.agents.goal.labels import goal_offsets, segments
from robot_rl.agents.goal.regressor import OFFSET_UNIT
from robot_rl.agents.networks import Params
from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.episode import Episode

GAINS = "log_feedback_gains"  # For each axis: on the offset, and on its magnified form.
_FIRST_GAIN = 0.2
_OPEN_LOOP_WEIGHT, _GATE_WEIGHT = 0.4, 0.01
_MAX_MAGNIFICATION = 8.0
_CLOSING_STEPS = 10
_DETOUR, _FINAL_APPROACH = 0.15, 0.2  # As fractions of the longest distance to the goal.


def magnification(error_m: float) -> float:
    """A magnified offset saturates at about twice the regressor's error."""
    return min(_MAX_MAGNIFICATION, OFFSET_UNIT[0] / (2 * max(error_m, 1e-6)))


class Approach(NamedTuple):
    """How an episode closes in on its predicted goals, for each frame and axis."""

    is_direct: np.ndarray  # False while a detour leads away.
    pulls: np.ndarray  # The magnified offset where it is then halved, and otherwise zero.


def approach(
    offsets: np.ndarray, gripper_states: np.ndarray, magnified_by: float, is_near: np.ndarray
) -> Approach:
    """`is_near` marks the frames within the pull's radius, where no detour is meant.

    An axis on which the operator waits gets no pull, and while one leads away, none gets any.
    """
    frames = np.arange(len(offsets))
    last_frames = np.flatnonzero(np.r_[gripper_states[1:] != gripper_states[:-1], True])
    stops = last_frames[np.searchsorted(last_frames, frames)]
    sizes = magnified_by * np.abs(offsets)
    ahead = sizes[np.minimum(frames + np.arange(1, 1 + _CLOSING_STEPS)[:, None], stops)]
    is_halved = ahead[-1] < (sizes + 0.5) / 2
    leads_away = (ahead > sizes + 1).any(axis=0)
    is_pulled = is_halved & (is_near & ~leads_away.any(axis=1))[:, None]
    return Approach(is_near[:, None] | ~leads_away, np.tanh(magnified_by * offsets) * is_pulled)


def pull_radii_m(demos: Sequence[Episode]) -> dict[str, float]:
    """For each gripper state, the distance within which the tool heads straight for its goal.

    Where demonstrations make a detour, that is only its end. A pull would cut its corners.
    """
    found = defaultdict(list)
    for demo in demos:
        for gripper_state, frames in segments(demo):
            offsets = goal_offsets(demo.tool_poses[frames])
            by_axis_m = np.abs(offsets.reshape(len(offsets), -1, MOTION_SIZE)[..., :3])
            detour_m = (by_axis_m - np.minimum.accumulate(by_axis_m)).max()
            found[gripper_state].append((detour_m, distances_m(offsets).max()))
    usual_m = {state: np.mean(each, axis=0) for state, each in found.items()}
    return {
        state: _FINAL_APPROACH * distance_m if detour_m > _DETOUR * distance_m else np.inf
        for state, (detour_m, distance_m) in usual_m.items()
    }


def distances_m(offsets: np.ndarray) -> np.ndarray:
    """For each frame, the furthest that any tool is from its goal."""
    by_arm = offsets.reshape(len(offsets), -1, MOTION_SIZE)
    return np.linalg.norm(by_arm[..., :3], axis=2).max(axis=1)


def init(axes: int) -> Params:
    return {GAINS: np.full((2, axes), np.log(_FIRST_GAIN))}


def added(
    params: Params, states: Any, gates: Any, open_loop: Any, is_direct: Any
) -> tuple[jax.Array, Any]:
    """The actions, and a penalty on what feedback leaves unexplained. `states` end with offsets.

    Feedback cannot explain a detour, which the penalty would only shrink, further with each refit.
    """
    gains = jnp.exp(params[GAINS])
    offsets = states[:, -gains.size :].reshape(-1, *gains.shape)
    feedback = jnp.tanh(2 * jax.nn.sigmoid(gates) * (gains * offsets).sum(axis=1))
    unexplained = jnp.mean(is_direct * jnp.sqrt(open_loop[:, 0] ** 2 + 1e-4))
    penalty = _OPEN_LOOP_WEIGHT * unexplained + _GATE_WEIGHT * jnp.mean(gates**2)
    return open_loop.at[:, :NEXT_ACTIONS].add(feedback[:, None]), penalty
