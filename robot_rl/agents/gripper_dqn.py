"""HIL-SERL's discrete critic: a double DQN over the gripper's commands, with an action mask.

A few dozen demonstrated commands say little about the actions that nobody took, so a second loss
ranks the demonstrated action first, as in DQfD (Hester et al., 2018). Behaviour cloning uses that
loss alone.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import Metrics, Params, adam_step, init_mlp, mlp

_VALUE_PER_LOGIT = 0.02
_MASKED_VALUE = -1e3


class Hyperparameters(NamedTuple):
    hidden_sizes: Sequence[int]
    learning_rate: float
    target_rate: float
    td_weight: float
    imitation_weight: float


class Inputs(NamedTuple):
    observations: np.ndarray
    heads: np.ndarray  # One-hot: which of the network's output heads applies.
    masks: np.ndarray  # For each action, whether it is allowed.


class DiscreteBatch(NamedTuple):
    inputs: Inputs
    actions: np.ndarray  # Indices.
    returns: np.ndarray
    next_inputs: Inputs
    discounts: np.ndarray
    imitate: np.ndarray  # Each step's weight in the ranking loss.


class DqnState(NamedTuple):
    critic: Params
    target: Params
    optimiser: Any


def init(hyper: Hyperparameters, example: Inputs, rng: np.random.Generator) -> DqnState:
    observation_size, heads, actions = (array.shape[-1] for array in example)
    critic = init_mlp(rng, [observation_size, *hyper.hidden_sizes, heads * actions])
    return jax.device_put(DqnState(critic, critic, optax.adam(hyper.learning_rate).init(critic)))


@jax.jit
def q_values(critic: Params, inputs: Any) -> jax.Array:
    """A value for each action. A masked one gets a value far below any other."""
    by_head = mlp(critic, inputs.observations).reshape(*inputs.heads.shape, -1)
    return jnp.where(inputs.masks, (inputs.heads[..., None] * by_head).sum(axis=-2), _MASKED_VALUE)


def critic_target(state: DqnState, batch: Any) -> jax.Array:
    best = q_values(state.critic, batch.next_inputs).argmax(axis=-1)
    return batch.returns + batch.discounts * _pick(q_values(state.target, batch.next_inputs), best)


def critic_loss(
    critic: Params, hyper: Hyperparameters, batch: Any, target: jax.Array
) -> tuple[jax.Array, Metrics]:
    values, is_allowed = q_values(critic, batch.inputs), _pick(batch.inputs.masks, batch.actions)
    td_error = jnp.mean(is_allowed * (_pick(values, batch.actions) - target) ** 2)
    cross_entropy = -_pick(jax.nn.log_softmax(values / _VALUE_PER_LOGIT), batch.actions)
    imitation = _VALUE_PER_LOGIT * jnp.mean(is_allowed * batch.imitate * cross_entropy)
    loss = hyper.td_weight * td_error + hyper.imitation_weight * imitation
    return loss, {"gripper_loss": loss}


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(
    hyper: Hyperparameters, state: DqnState, batch: DiscreteBatch
) -> tuple[DqnState, Metrics]:
    target = critic_target(state, batch)
    gradient, metrics = jax.grad(critic_loss, has_aux=True)(state.critic, hyper, batch, target)
    critic, optimiser = adam_step(hyper.learning_rate, state.critic, gradient, state.optimiser)
    target_critic = optax.incremental_update(critic, state.target, hyper.target_rate)
    return DqnState(critic, target_critic, optimiser), metrics


def _pick(rows: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.take_along_axis(rows, columns[:, None], axis=1)[:, 0]
