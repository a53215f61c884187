"""RLPD (Ball et al., 2023): SAC with a LayerNorm critic ensemble, on batches half from demos."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.inputs import distances_to_goal_m, fingers_move, towards_goal
from robot_rl.agents.networks import (
    Metrics,
    Params,
    descend,
    init_mlp,
    q_values,
    squashed_gaussian,
)
from robot_rl.agents.pooling import embedded, embedded_size
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.actions import MOTION_SIZE
from robot_rl.settings.schema.agent import AgentSettings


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


def init_agent(
    settings: AgentSettings,
    input_size: int,
    action_size: int,
    rng: np.random.Generator,
    pooling: Params | None = None,
) -> AgentState:
    input_size += embedded_size(pooling)
    actor = init_mlp(rng, [input_size, *settings.hidden_sizes, 2 * action_size])
    critic_sizes = [input_size + action_size, *settings.hidden_sizes, 1]
    members = [init_mlp(rng, critic_sizes) for _ in range(settings.critics)]
    critics = {name: np.stack([member[name] for member in members]) for name in members[0]}
    log_temperature = jnp.array(np.log(settings.initial_temperature), jnp.float32)
    adam = optax.adam(settings.learning_rate)
    optimisers = adam.init(actor), adam.init(critics), adam.init(log_temperature)
    key = jax.random.PRNGKey(int(rng.integers(2**31)))
    state = AgentState(actor, critics, critics, log_temperature, *optimisers, key)
    if pooling:
        state = state._replace(
            pooling=pooling, target_pooling=pooling, pooling_optimiser=adam.init(pooling)
        )
    return jax.device_put(state)


def critic_target(
    settings: AgentSettings, state: AgentState, batch: Batch, key: jax.Array
) -> jax.Array:
    """The n-step return, plus the least value among a random subset of the target critics.

    A robot's has no entropy term. With one reward that ends the episode, it would pay for dawdling.
    """
    noise_key, subset_key = jax.random.split(key)
    next_inputs = embedded(state.pooling, batch.next_inputs)
    noise = jax.random.normal(noise_key, batch.actions.shape)
    next_actions, log_density, _ = squashed_gaussian(state.actor, next_inputs, noise)
    next_inputs, subset = embedded(state.target_pooling, batch.next_inputs), state.target_critics
    if settings.target_critics < settings.critics:
        chosen = jax.random.permutation(subset_key, settings.critics)[: settings.target_critics]
        subset = {name: array[chosen] for name, array in subset.items()}
    next_values = q_values(subset, next_inputs, next_actions).min(0)
    if settings.entropy_backup:
        next_values -= jnp.exp(state.log_temperature) * log_density
    return next_values * batch.discounts + batch.returns


def critic_loss(
    critics: Params, batch: Any, target: jax.Array, pooling: Params | None = None
) -> tuple[jax.Array, Metrics]:
    values = q_values(critics, embedded(pooling, batch.inputs), batch.actions)
    loss = jnp.mean((values - target) ** 2)
    return loss, {"critic_loss": loss, "value": values.mean()}


def actor_loss(
    actor: Params, settings: AgentSettings, state: AgentState, batch: Any, key: jax.Array
) -> tuple[jax.Array, Metrics]:
    """SAC's loss, with two weak pulls for where the critic cannot yet tell actions apart."""
    noise = jax.random.normal(key, batch.actions.shape)
    actions, log_density, mode = squashed_gaussian(actor, batch.inputs, noise)
    values = q_values(state.critics, batch.inputs, actions)
    value = (values.min(0) if settings.actor_follows == "least" else values).mean()
    entropy = -log_density.mean()
    # Over a long task the critic is too flat to narrow the policy, so the pulls must do that too.
    has_gripper = batch.grips.shape[-1] > 0
    pulled = actions if has_gripper else mode
    imitation = jnp.mean(batch.imitate * jnp.sum((pulled - batch.actions) ** 2, axis=-1))
    weight = settings.gripper.imitation_weight if has_gripper else settings.imitation_weight
    loss = -value - jnp.exp(state.log_temperature) * entropy + weight * imitation
    if settings.use_cameras and settings.guidance_weight:
        loss += settings.guidance_weight * guidance_loss(settings, batch, pulled)
    return loss, {"actor_loss": loss, "entropy": entropy, "imitation_loss": imitation}


def guidance_loss(settings: AgentSettings, batch: Any, motions: jax.Array) -> jax.Array:
    size, grippers = motions.shape[-1], batch.grips.shape[-1]
    if not grippers:
        return jnp.sum((motions - towards_goal(batch.inputs, size)) ** 2, axis=-1).mean()
    waits = fingers_move(batch.inputs, grippers)[:, None]
    aims = towards_goal(batch.inputs, size, settings.gripper.guidance_gain) * ~waits
    by_arm = ((motions - aims) ** 2).reshape(len(aims), -1, MOTION_SIZE).sum(axis=-1)
    # The straight way is safe only near a key pose.
    reaches = distances_to_goal_m(batch.inputs, size) / settings.gripper.guidance_reach_m
    return jnp.sum(jnp.where(waits, 1, jnp.exp(-(reaches**2))) * by_arm, axis=-1).mean()


def temperature_loss(log_temperature: jax.Array, entropy: jax.Array, target: float) -> jax.Array:
    return log_temperature * (entropy - target)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(
    settings: AgentSettings, state: AgentState, batches: Batch
) -> tuple[AgentState, Metrics]:
    """All learning for one online step: a critic update on each batch, then one of the actor."""
    state, critic_metrics = jax.lax.scan(
        functools.partial(_update_critics, settings), state, batches, unroll=2
    )
    batch = batches.last()
    batch = batch._replace(inputs=embedded(state.pooling, batch.inputs))
    state, metrics = _update_actor(settings, state, batch)
    return state, metrics | {name: values.mean() for name, values in critic_metrics.items()}


def _update_critics(
    settings: AgentSettings, state: AgentState, batch: Batch
) -> tuple[AgentState, Metrics]:
    key, target_key = jax.random.split(state.key)
    target = critic_target(settings, state, batch, target_key)
    (gradient, of_pooling), metrics = jax.grad(critic_loss, argnums=(0, 3), has_aux=True)(
        state.critics, batch, target, state.pooling
    )
    critics, optimiser = descend(
        settings.learning_rate, state.critics, gradient, state.critic_optimiser
    )
    targets = optax.incremental_update(critics, state.target_critics, settings.target_rate)
    changes = {"critics": critics, "target_critics": targets, "critic_optimiser": optimiser}
    if state.pooling:
        pooling, optimiser = descend(
            settings.learning_rate, state.pooling, of_pooling, state.pooling_optimiser
        )
        targets = optax.incremental_update(pooling, state.target_pooling, settings.target_rate)
        changes |= {"pooling": pooling, "target_pooling": targets, "pooling_optimiser": optimiser}
    return state._replace(key=key, **changes), metrics


def _update_actor(
    settings: AgentSettings, state: AgentState, batch: Batch
) -> tuple[AgentState, Metrics]:
    key, noise_key = jax.random.split(state.key)
    gradient, metrics = jax.grad(actor_loss, has_aux=True)(
        state.actor, settings, state, batch, noise_key
    )
    actor, actor_optimiser = descend(
        settings.learning_rate, state.actor, gradient, state.actor_optimiser
    )
    each = settings.gripper.target_entropy if batch.grips.shape[-1] else settings.target_entropy
    target = each * batch.actions.shape[-1] / MOTION_SIZE
    gradient = jax.grad(temperature_loss)(state.log_temperature, metrics["entropy"], target)
    log_temperature, temperature_optimiser = descend(
        settings.learning_rate, state.log_temperature, gradient, state.temperature_optimiser
    )
    state = state._replace(
        actor=actor,
        actor_optimiser=actor_optimiser,
        log_temperature=log_temperature,
        temperature_optimiser=temperature_optimiser,
        key=key,
    )
    return state, metrics | {"temperature": jnp.exp(log_temperature)}
