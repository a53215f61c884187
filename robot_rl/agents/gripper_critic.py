"""HIL-SERL's discrete critic: a double DQN that scores close, stay and open for each gripper.

A few dozen demonstrated commands say little about the choices that nobody made, so a second loss
ranks the operator's choice first, as in DQfD (Hester et al., 2018). Alone, that loss is the
gripper of behaviour cloning.
"""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.inputs import gripper_states
from robot_rl.agents.networks import Metrics, Params, descend, init_mlp, mlp
from robot_rl.core.actions import CLOSE, OPEN, STAY
from robot_rl.core.settings import AgentSettings
from robot_rl.data.replay import Transitions

_VALUE_PER_LOGIT = 0.02
_COMMAND_WEIGHT = 3.0  # Against a step that stays, of which there are dozens for each command.
_FORBIDDEN = -1e3


class GripperCritic(NamedTuple):
    critic: Params
    target: Params
    optimiser: Any


def init_critic(
    settings: AgentSettings, input_size: int, grippers: int, rng: np.random.Generator
) -> GripperCritic:
    critic = init_mlp(rng, [input_size, *settings.hidden_sizes, len(choices(grippers))])
    optimiser = optax.adam(settings.learning_rate).init(critic)
    return jax.device_put(GripperCritic(critic, critic, optimiser))


def choices(grippers: int) -> np.ndarray:
    """A row for each of the critic's outputs: 3 for one gripper, 9 for two."""
    return np.array(list(itertools.product((CLOSE, STAY, OPEN), repeat=grippers)), np.float32)


def values(critic: Params, inputs: jax.Array, grippers: int) -> jax.Array:
    """A command that would do nothing is ruled out: it is the same as staying."""
    closed, moving = (flags[..., None, :] for flags in gripper_states(inputs, grippers))
    table = choices(grippers)
    is_possible = (table == STAY) | ((table == jnp.where(closed, OPEN, CLOSE)) & ~moving)
    return jnp.where(is_possible.all(axis=-1), mlp(critic, inputs), _FORBIDDEN)


@functools.partial(jax.jit, static_argnums=2)
def best_grips(critic: Params, inputs: jax.Array, grippers: int) -> jax.Array:
    return jnp.asarray(choices(grippers))[values(critic, inputs, grippers).argmax(axis=-1)]


def critic_target(settings: AgentSettings, state: GripperCritic, batch: Any) -> jax.Array:
    """The task's return, less a penalty for each command. The motion's critic pays none."""
    grippers = batch.grips.shape[-1]
    best = values(state.critic, batch.next_inputs, grippers).argmax(axis=-1)
    later = _picked(mlp(state.target, batch.next_inputs), best)
    return batch.returns - settings.gripper.toggle_penalty * batch.toggles + batch.discounts * later


def critic_loss(
    critic: Params, settings: AgentSettings, batch: Any, target: jax.Array
) -> tuple[jax.Array, Metrics]:
    grippers = batch.grips.shape[-1]
    taken = (batch.grips[:, None] == choices(grippers)).all(axis=-1).argmax(axis=-1)
    scores = values(critic, batch.inputs, grippers)
    is_valid = _picked(scores, taken) > _FORBIDDEN
    surprise = -_picked(jax.nn.log_softmax(scores / _VALUE_PER_LOGIT), taken)
    weights = (
        is_valid * batch.imitate_grips * jnp.where(batch.grips.any(axis=-1), _COMMAND_WEIGHT, 1)
    )
    loss = imitation = _VALUE_PER_LOGIT * jnp.mean(weights * surprise)
    if settings.method == "rlpd":
        error = jnp.mean(is_valid * (_picked(scores, taken) - target) ** 2)
        loss = error + settings.gripper.toggle_imitation_weight * imitation
    return loss, {"gripper_loss": loss}


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(
    settings: AgentSettings, state: GripperCritic, batches: Transitions
) -> tuple[GripperCritic, Metrics]:
    """One update, on the last of a step's batches."""
    batch = batches.last()
    target = critic_target(settings, state, batch)
    gradient, metrics = jax.grad(critic_loss, has_aux=True)(state.critic, settings, batch, target)
    critic, optimiser = descend(settings.learning_rate, state.critic, gradient, state.optimiser)
    follower = optax.incremental_update(critic, state.target, settings.target_rate)
    return GripperCritic(critic, follower, optimiser), metrics


def _picked(rows: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.take_along_axis(rows, columns[:, None], axis=1)[:, 0]
