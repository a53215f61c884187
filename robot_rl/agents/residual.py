"""Residual RL: a small correction to the base policy's action, learned as in TD3.

An observation vector ends with the base policy's noise scales and its action. A residual is
measured in those scales, so the critics see the same small differences in every task.
"""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import Metrics, Params, adam_step, init_mlp, mlp, q_values
from robot_rl.agents.replay_buffer import Batch

if TYPE_CHECKING:  # A policy that only acts has no use for SAC.
    from robot_rl.agents.sac import Hyperparameters

_MAX_RESIDUAL = 3.0  # In noise scales. Further out, the critics have seen too little.
_MAX_SEEN = 4.0  # An operator's action may be much further out than that.
_OBSERVATION_NOISE = 0.1  # Or a critic would know each episode, and its end, by its scene.
_ACTOR_RATE = 0.3  # As a fraction of the critics' rate.


class ResidualState(NamedTuple):
    residual: Params
    critics: Params
    target_critics: Params
    actor_optimiser: Any
    critic_optimiser: Any
    key: jax.Array


def init(
    hyper: "Hyperparameters", observation_size: int, action_size: int, rng: np.random.Generator
) -> ResidualState:
    actor = init_mlp(rng, [observation_size, *hyper.hidden_sizes, action_size], output_scale=0)
    sizes = [observation_size + action_size, *hyper.hidden_sizes, 1]
    members = [init_mlp(rng, sizes) for _ in range(hyper.critics)]
    critics = {name: np.stack([member[name] for member in members]) for name in members[0]}
    adam, key = optax.adam(hyper.learning_rate), jax.random.PRNGKey(int(rng.integers(2**31)))
    return jax.device_put(
        ResidualState(actor, critics, critics, adam.init(actor), adam.init(critics), key)
    )


def residuals(actor: Params, observations: jax.Array) -> Any:
    """With no actor, as in behaviour cloning, they are zero."""
    return _MAX_RESIDUAL * jnp.tanh(mlp(actor, observations) / _MAX_RESIDUAL) if actor else 0.0


def act(actor: Params, observations: jax.Array, noise: jax.Array) -> jax.Array:
    """The action for standard normal `noise`."""
    scales, base = scales_and_base(observations, noise.shape[-1])
    return jnp.clip(base + scales * (residuals(actor, observations) + noise), -1, 1)


def values(
    critics: Params, observations: jax.Array, actions: jax.Array, blur: Any = 0
) -> jax.Array:
    scales, base = scales_and_base(observations, actions.shape[-1])
    seen = _MAX_SEEN * jnp.tanh((actions - base) / scales / _MAX_SEEN)
    return q_values(critics, observations + blur, seen)


def critic_target(state: ResidualState, batch: Any, key: jax.Array) -> jax.Array:
    noise = jax.random.normal(key, batch.actions.shape)
    next_actions = act(state.residual, batch.next_observations, noise)
    next_values = values(state.target_critics, batch.next_observations, next_actions)
    return batch.returns + batch.discounts * next_values.mean(0)


def critic_loss(
    critics: Params, batch: Any, target: jax.Array, key: jax.Array
) -> tuple[jax.Array, Metrics]:
    blur = _OBSERVATION_NOISE * jax.random.normal(key, batch.observations.shape)
    predicted = values(critics, batch.observations, batch.actions, blur)
    loss = jnp.mean((predicted - target) ** 2)
    return loss, {"critic_loss": loss, "value": predicted.mean()}


def actor_loss(
    actor: Params, hyper: "Hyperparameters", critics: Params, batch: Any, rewarded_fraction: Any
) -> tuple[jax.Array, Metrics]:
    """It leaves the base action only as far as every critic expects a gain from that.

    While rewards are rare, the critics' gains are mostly chance, so they count for less.
    """
    observations, no_noise = batch.observations, jnp.zeros_like(batch.actions)
    of_base = values(critics, observations, act({}, observations, no_noise))
    gains = values(critics, observations, act(actor, observations, no_noise)) - of_base
    gain = gains.min(0).mean() / (jnp.abs(of_base).mean() + 1e-2)
    size = jnp.sum(residuals(actor, observations) ** 2, axis=-1).mean()
    loss = hyper.residual_penalty * size - rewarded_fraction**2 * gain
    return loss, {"actor_loss": loss, "residual": jnp.sqrt(size), "gain": gain}


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(
    hyper: "Hyperparameters", state: ResidualState, batches: Batch, rewarded_fraction: float
) -> tuple[ResidualState, Metrics]:
    """The updates for one environment step: the critics on each batch, then the actor once."""
    state, critic_metrics = jax.lax.scan(
        functools.partial(_update_critics, hyper), state, batches, unroll=2
    )
    half = jax.tree.map(lambda column: column[::2], batches.last())
    gradient, metrics = jax.grad(actor_loss, has_aux=True)(
        state.residual, hyper, state.critics, half, rewarded_fraction
    )
    rate = _ACTOR_RATE * hyper.learning_rate
    actor, optimiser = adam_step(rate, state.residual, gradient, state.actor_optimiser)
    state = state._replace(residual=actor, actor_optimiser=optimiser)
    return state, metrics | {name: each.mean() for name, each in critic_metrics.items()}


def _update_critics(
    hyper: "Hyperparameters", state: ResidualState, batch: Batch
) -> tuple[ResidualState, Metrics]:
    key, target_key, blur_key = jax.random.split(state.key, 3)
    target = critic_target(state, batch, target_key)
    gradient, metrics = jax.grad(critic_loss, has_aux=True)(state.critics, batch, target, blur_key)
    critics, optimiser = adam_step(
        hyper.learning_rate, state.critics, gradient, state.critic_optimiser
    )
    targets = optax.incremental_update(critics, state.target_critics, hyper.target_rate)
    changed = {"critics": critics, "target_critics": targets, "critic_optimiser": optimiser}
    return state._replace(key=key, **changed), metrics


def scales_and_base(observations: Any, size: int) -> tuple[Any, Any]:
    return observations[..., -2 * size : -size], observations[..., -size:]
