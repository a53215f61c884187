"""Turns a robot's gripper commands into the discrete problem that `gripper_dqn` solves.

A robot's observation vector begins with three numbers for each gripper: see `GRIPPER_FIELDS`.
"""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from robot_rl.agents.gripper_dqn import DiscreteBatch, Inputs
from robot_rl.core.actions import CLOSE, OPEN, STAY
from robot_rl.core.protocols import EMPTY_OPENING

if TYPE_CHECKING:
    from robot_rl.agents.replay_buffer import Batch

_COMMAND_WEIGHT = 3.0  # In the ranking loss. There are dozens of idle steps for each command.
_NOISE = 0.03  # The goal regressor is surer of its training frames than it will be of new ones.
_SITUATIONS, _MISSED = 3, 2  # Of a gripper: open, holding, or closed on nothing.


def action_table(grippers: int) -> np.ndarray:
    """The commands of each discrete action: 3 actions for one gripper, and 9 for two."""
    return np.array(list(itertools.product((CLOSE, STAY, OPEN), repeat=grippers)), np.float32)


def fingers_move(observations: np.ndarray, grippers: int) -> np.ndarray:
    """Whether any gripper is moving. The arms then wait, so that each grasp is alike."""
    return np.asarray((observations[..., 2 : 3 * grippers : 3] > 0).any(axis=-1))


def dqn_inputs(observations: np.ndarray, is_at_goal: np.ndarray, features: np.ndarray) -> Inputs:
    """The DQN's observation, output head and action mask. `is_at_goal` has a column a gripper.

    A command that would change nothing is masked. So is one away from the goal, where the DQN has
    seen none and would guess, unless it opens a gripper that missed. Each situation has its own
    head, so that releasing in one is not learned for another.
    """
    grippers = is_at_goal.shape[-1]
    states, table = observations[..., : 3 * grippers], action_table(grippers)
    opening, closed, moving = states[..., 0::3], states[..., 1::3] > 0, states[..., 2::3] > 0
    situations = closed * (1 + (opening < EMPTY_OPENING))
    heads = np.eye(_SITUATIONS**grippers)[situations @ _SITUATIONS ** np.arange(grippers)]
    is_ready = ~moving & (is_at_goal | (situations == _MISSED))
    is_change = (table == np.where(closed, OPEN, CLOSE)[..., None, :]) & is_ready[..., None, :]
    vector = np.concatenate([states, is_at_goal, features], axis=-1, dtype=np.float32)
    return Inputs(vector, heads.astype(np.float32), ((table == STAY) | is_change).all(axis=-1))


def dqn_batch(
    batch: "Batch", now: Inputs, later: Inputs, command_penalty: float, rng: np.random.Generator
) -> DiscreteBatch:
    """Only this critic is charged for commands. The critics of the motion are not."""
    commands = batch.gripper_actions
    grippers = commands.shape[-1]
    noise = _NOISE * rng.standard_normal(now.observations.shape, np.float32)
    noise[..., : 4 * grippers] = 0  # The grippers' own states are exact.
    return DiscreteBatch(
        inputs=now._replace(observations=now.observations + noise),
        actions=(commands[:, None] == action_table(grippers)).all(axis=-1).argmax(axis=-1),
        returns=batch.returns - command_penalty * batch.gripper_commands,
        next_inputs=later,
        discounts=batch.discounts,
        imitate=batch.imitate_gripper * np.where(commands.any(axis=-1), _COMMAND_WEIGHT, 1),
    )
