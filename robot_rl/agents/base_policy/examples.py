"""What the base policy imitates: an operator's steps, and its own that led on to a success."""

from typing import NamedTuple

import numpy as np

from robot_rl.agents.replay_buffer import is_worth_imitating
from robot_rl.core.actions import ActionLayout
from robot_rl.core.episode import Episode

NEXT_ACTIONS = 5
_HORIZONS = (16, 64)  # Predicting the mean action this far ahead makes it look at where it goes.
TARGETS = NEXT_ACTIONS + len(_HORIZONS)


class Examples(NamedTuple):
    """A row for each step to imitate."""

    features: np.ndarray  # The backbone's: (steps, cameras, height, width, channels).
    states: np.ndarray
    actions: np.ndarray  # (steps, `TARGETS`, continuous actions): the next ones, then the means.
    toggles: np.ndarray  # For each gripper, 1 if it is about to be opened or closed.
    by_operator: np.ndarray
    is_direct: np.ndarray  # For each axis, false while a detour leads away from the predicted goal.


class Labels(NamedTuple):
    """The steps of one episode to imitate, and their targets as in `Examples`."""

    steps: np.ndarray
    actions: np.ndarray
    toggles: np.ndarray
    by_operator: np.ndarray


def labels(
    episode: Episode, layout: ActionLayout, reaction_steps: int, imitates_policy: bool
) -> Labels:
    """An operator acts on what they saw `reaction_steps` ago, so that frame gets their action.

    With `imitates_policy`, the policy's steps after the last intervention count too.
    """
    count, frames = episode.steps, np.arange(episode.steps)
    later = np.minimum(frames + reaction_steps, count - 1)
    by_operator = episode.by_operator[later]
    is_unaided = frames > np.flatnonzero(episode.by_operator).max(initial=-1)
    steps = np.flatnonzero(is_worth_imitating(episode)[later] | (is_unaided & imitates_policy))

    motions = np.delete(episode.actions, layout.gripper_columns, axis=1)
    motions = motions[np.where(by_operator, later, frames)]
    actions = [motions[np.minimum(steps + ahead, count - 1)] for ahead in range(NEXT_ACTIONS)]
    for horizon in _HORIZONS:
        mean = _sums(motions, steps, np.minimum(steps + horizon, count)) / horizon
        actions.append(mean * (horizon / 4) ** 0.4)  # Back to about the size of one action.

    commands = np.abs(episode.actions[:, layout.gripper_columns])
    toggles = _sums(commands, steps, later[steps] + 1) > 0
    targets = np.stack(actions, axis=1).astype(np.float32), toggles.astype(np.float32)
    return Labels(steps, *targets, by_operator[steps])


def with_pulls(examples: Examples, pulls: np.ndarray) -> Examples:
    """Adds `pulls` to the operator's actions. The policy's own already have them."""
    actions = examples.actions.copy()
    pulled = actions[:, :NEXT_ACTIONS] + (pulls * examples.by_operator[:, None])[:, None]
    actions[:, :NEXT_ACTIONS] = pulled.clip(-1, 1)
    return examples._replace(actions=actions)


def _sums(rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    totals = np.cumsum(np.vstack([0 * rows[0], rows]), axis=0, dtype=float)
    return totals[stops] - totals[starts]
