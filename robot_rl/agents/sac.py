"""Soft actor-critic, with the LayerNorm critic ensemble of RLPD (Ball et al., 2023).

This is the whole RL update, for robots and for Gymnasium. It sees only vectors.
"""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import (
    Metrics,
    Params,
    adam_step,
    init_mlp,
    q_values,
    squashed_gaussian,
)
from robot_rl.agents.pooling import embedded, embedded_size
from robot_rl.agents.replay_buffer import Batch


class Hyperparameters(NamedTuple):
    hidden_sizes: Sequence[int]
    critics: int  # The ensemble's size.
    target_critics: int  # The size of the subset whose minimum is the target.
    learning_rate: float
    target_rate: float  # Tau.
    initial_temperature: float
    target_entropy: float  # Of a whole action.
    entropy_backup: bool
    actor_follows: Literal["mean", "least"]  # Of the critics.
    imitation_weight: float
    guidance_weight: float = 0.0
    # Whether the auxiliary losses act on sampled actions, and so also narrow the policy.
    regularise_samples: bool = False
    residual_penalty: float = 0.0


class AgentState(NamedTuple):
    actor: Params
    critics: Params
    target_critics: Params
    log_temperature: jax.Array
    actor_optimiser: Any
    critic_optimiser: Any
    temperature_optimiser: Any
    key: jax.Array
    pooling: Params | None = None  # Only with `agent.vision=pooling`. The critics train it.
    target_pooling: Params | None = None
    pooling_optimiser: Any = None


def init(
    hyper: Hyperparameters,
    observation_size: int,
    action_size: int,
    rng: np.random.Generator,
    pooling: Params | None = None,
) -> AgentState:
    observation_size += embedded_size(pooling)
    actor = init_mlp(rng, [observation_size, *hyper.hidden_sizes, 2 * action_size])
    critic_sizes = [observation_size + action_size, *hyper.hidden_sizes, 1]
    members = [init_mlp(rng, critic_sizes) for _ in range(hyper.critics)]
    critics = {name: np.stack([member[name] for member in members]) for name in members[0]}
    log_temperature = jnp.array(np.log(hyper.initial_temperature), jnp.float32)
    adam = optax.adam(hyper.learning_rate)
    optimisers = adam.init(actor), adam.init(critics), adam.init(log_temperature)
    key = jax.random.PRNGKey(int(rng.integers(2**31)))
    of_pooling = (pooling, pooling, adam.init(pooling)) if pooling else ()
    return jax.device_put(
        AgentState(actor, critics, critics, log_temperature, *optimisers, key, *of_pooling)
    )


def critic_target(
    hyper: Hyperparameters, state: AgentState, batch: Any, key: jax.Array
) -> jax.Array:
    """The n-step return, plus the minimum over a random subset of the target critics."""
    noise_key, subset_key = jax.random.split(key)
    noise = jax.random.normal(noise_key, batch.actions.shape)
    next_actions, log_density, _ = squashed_gaussian(
        state.actor, embedded(state.pooling, batch.next_observations), noise
    )
    subset = state.target_critics
    if hyper.target_critics < hyper.critics:
        chosen = jax.random.permutation(subset_key, hyper.critics)[: hyper.target_critics]
        subset = {name: array[chosen] for name, array in subset.items()}
    next_observations = embedded(state.target_pooling, batch.next_observations)
    next_values = q_values(subset, next_observations, next_actions).min(0)
    # Where one sparse reward ends the episode, this term would reward putting the end off.
    if hyper.entropy_backup:
        next_values -= jnp.exp(state.log_temperature) * log_density
    return next_values * batch.discounts + batch.returns


def critic_loss(
    critics: Params, pooling: Params | None, batch: Any, target: jax.Array
) -> tuple[jax.Array, Metrics]:
    values = q_values(critics, embedded(pooling, batch.observations), batch.actions)
    loss = jnp.mean((values - target) ** 2)
    return loss, {"critic_loss": loss, "value": values.mean()}


def actor_loss(
    actor: Params, hyper: Hyperparameters, state: AgentState, batch: Any, key: jax.Array
) -> tuple[jax.Array, Metrics]:
    """SAC's loss, plus two weighted squared errors for where the critic is still flat."""
    observations = embedded(state.pooling, batch.observations)
    noise = jax.random.normal(key, batch.actions.shape)
    samples, log_density, modes = squashed_gaussian(actor, observations, noise)
    values = q_values(state.critics, observations, samples)
    value = (values.min(0) if hyper.actor_follows == "least" else values).mean()
    entropy = -log_density.mean()
    loss = -value - jnp.exp(state.log_temperature) * entropy

    actions = samples if hyper.regularise_samples else modes
    imitation = _squared_error(actions, batch.actions, batch.imitate[:, None])
    loss += hyper.imitation_weight * imitation
    if batch.guide_actions is not None:
        guidance = _squared_error(actions, batch.guide_actions, batch.guide_weights)
        loss += hyper.guidance_weight * guidance
    return loss, {"actor_loss": loss, "entropy": entropy, "imitation_loss": imitation}


def temperature_loss(log_temperature: jax.Array, entropy: jax.Array, target: float) -> jax.Array:
    return log_temperature * (entropy - target)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(hyper: Hyperparameters, state: AgentState, batches: Batch) -> tuple[AgentState, Metrics]:
    """The updates for one environment step: the critics on each batch, then the actor once."""
    state, critic_metrics = jax.lax.scan(
        functools.partial(_update_critics, hyper), state, batches, unroll=2
    )
    state, metrics = _update_actor(hyper, state, batches.last())
    return state, metrics | {name: values.mean() for name, values in critic_metrics.items()}


def _update_critics(
    hyper: Hyperparameters, state: AgentState, batch: Batch
) -> tuple[AgentState, Metrics]:
    key, target_key = jax.random.split(state.key)
    target = critic_target(hyper, state, batch, target_key)
    (gradient, pooling_gradient), metrics = jax.grad(critic_loss, argnums=(0, 1), has_aux=True)(
        state.critics, state.pooling, batch, target
    )
    rate, tau = hyper.learning_rate, hyper.target_rate
    critics, optimiser = adam_step(rate, state.critics, gradient, state.critic_optimiser)
    targets = optax.incremental_update(critics, state.target_critics, tau)
    state = state._replace(critics=critics, target_critics=targets, critic_optimiser=optimiser)
    if state.pooling:
        pooling, optimiser = adam_step(
            rate, state.pooling, pooling_gradient, state.pooling_optimiser
        )
        targets = optax.incremental_update(pooling, state.target_pooling, tau)
        state = state._replace(pooling=pooling, target_pooling=targets, pooling_optimiser=optimiser)
    return state._replace(key=key), metrics


def _update_actor(
    hyper: Hyperparameters, state: AgentState, batch: Batch
) -> tuple[AgentState, Metrics]:
    (key, noise_key), rate = jax.random.split(state.key), hyper.learning_rate
    gradient, metrics = jax.grad(actor_loss, has_aux=True)(
        state.actor, hyper, state, batch, noise_key
    )
    actor, optimiser = adam_step(rate, state.actor, gradient, state.actor_optimiser)
    state = state._replace(actor=actor, actor_optimiser=optimiser, key=key)
    gradient = jax.grad(temperature_loss)(
        state.log_temperature, metrics["entropy"], hyper.target_entropy
    )
    log_temperature, optimiser = adam_step(
        rate, state.log_temperature, gradient, state.temperature_optimiser
    )
    state = state._replace(log_temperature=log_temperature, temperature_optimiser=optimiser)
    return state, metrics | {"temperature": jnp.exp(log_temperature)}


def _squared_error(actions: jax.Array, targets: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.sum(weights * (actions - targets) ** 2, axis=-1).mean()
