"""Behaviour cloning, for `agent=bc` and `agent=hg_dagger`. The policy network is SAC's."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import Metrics, Params, adam_step, gaussian, init_mlp
from robot_rl.agents.replay_buffer import Batch
from robot_rl.agents.sac import Hyperparameters

# Without it the policy learns to repeat its own velocity, and memorises the training frames.
_OBSERVATION_NOISE = 0.2


class CloningState(NamedTuple):
    actor: Params
    actor_optimiser: Any
    key: jax.Array


def init(
    hyper: Hyperparameters, observation_size: int, action_size: int, rng: np.random.Generator
) -> CloningState:
    actor = init_mlp(rng, [observation_size, *hyper.hidden_sizes, 2 * action_size])
    key = jax.random.PRNGKey(int(rng.integers(2**31)))
    return jax.device_put(CloningState(actor, optax.adam(hyper.learning_rate).init(actor), key))


def cloning_loss(actor: Params, batch: Any, key: jax.Array) -> tuple[jax.Array, Metrics]:
    """Least squares for the mean. The deviation is fitted apart, so it cannot hide a poor mean."""
    noise = _OBSERVATION_NOISE * jax.random.normal(key, batch.observations.shape)
    mean, log_std = gaussian(actor, batch.observations + noise)
    squares = (jnp.tanh(mean) - batch.actions) ** 2
    spread = (jnp.exp(log_std) - jax.lax.stop_gradient(jnp.sqrt(squares))) ** 2
    loss = jnp.mean(jnp.sum(squares + spread, axis=-1))
    return loss, {"actor_loss": loss, "imitation_loss": squares.sum(axis=-1).mean()}


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(
    hyper: Hyperparameters, state: CloningState, batches: Batch
) -> tuple[CloningState, Metrics]:
    """One update on each batch."""

    def on_batch(state: CloningState, batch: Batch) -> tuple[CloningState, Metrics]:
        key, noise_key = jax.random.split(state.key)
        gradient, metrics = jax.grad(cloning_loss, has_aux=True)(state.actor, batch, noise_key)
        stepped = adam_step(hyper.learning_rate, state.actor, gradient, state.actor_optimiser)
        return CloningState(*stepped, key), metrics

    state, metrics = jax.lax.scan(on_batch, state, batches)
    return state, {name: values.mean() for name, values in metrics.items()}
