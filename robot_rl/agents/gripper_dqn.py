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
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.actions import CLOSE, OPEN, STAY
from robot_rl.core.protocols import EMPTY_OPENING
from robot_rl.settings.schema.agent import AgentSettings

_VALUE_PER_LOGIT = 0.02
_COMMAND_WEIGHT = 3.0  # Against a step that stays, of which there are dozens for each command.
_FORBIDDEN = -1e3
_SITUATIONS, _MISSED = 3, 2  # Of a gripper: open, holding, or closed on nothing.


class GripperCritic(NamedTuple):
    critic: Params
    target: Params
    optimiser: Any


def init_critic(
    settings: AgentSettings, input_size: int, grippers: int, rng: np.random.Generator
) -> GripperCritic:
    critic = init_mlp(rng, [input_size, *settings.hidden_sizes, (_SITUATIONS * 3) ** grippers])
    optimiser = optax.adam(settings.learning_rate).init(critic)
    return jax.device_put(GripperCritic(critic, critic, optimiser))


def choices(grippers: int) -> np.ndarray:
    """A row each: 3 for one gripper, 9 for two."""
    return np.array(list(itertools.product((CLOSE, STAY, OPEN), repeat=grippers)), np.float32)


def values(critic: Params, inputs: jax.Array, grippers: int) -> jax.Array:
    """One for each choice. A command that would do nothing is ruled out: it is the same as staying.

    So is one away from the key pose, where the critic has seen none and would guess, unless it
    opens a gripper that missed. Each situation has outputs of its own, so that to let go in one is
    not learned for another.
    """
    opening, closed, moving = gripper_states(inputs, grippers)
    table, situations = choices(grippers), closed * (1 + (opening < EMPTY_OPENING))
    block = jax.nn.one_hot(situations @ _SITUATIONS ** np.arange(grippers), _SITUATIONS**grippers)
    outputs = mlp(critic, inputs).reshape(*block.shape, len(table))
    has_arrived = inputs[..., 3 * grippers : 4 * grippers] > 0
    is_ready = ~moving & (has_arrived | (situations == _MISSED))
    is_change = (table == jnp.where(closed, OPEN, CLOSE)[..., None, :]) & is_ready[..., None, :]
    is_possible = ((table == STAY) | is_change).all(axis=-1)
    return jnp.where(is_possible, (block[..., None] * outputs).sum(axis=-2), _FORBIDDEN)


@functools.partial(jax.jit, static_argnums=2)
def best_grips(critic: Params, inputs: jax.Array, grippers: int) -> jax.Array:
    return jnp.asarray(choices(grippers))[values(critic, inputs, grippers).argmax(axis=-1)]


def critic_target(settings: AgentSettings, state: GripperCritic, batch: Any) -> jax.Array:
    """The task's return, less a penalty for each command. The motion's critic pays none."""
    grippers = batch.grips.shape[-1]
    best = values(state.critic, batch.next_inputs, grippers).argmax(axis=-1)
    later = _picked(values(state.target, batch.next_inputs, grippers), best)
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
    settings: AgentSettings, state: GripperCritic, batch: Batch
) -> tuple[GripperCritic, Metrics]:
    target = critic_target(settings, state, batch)
    gradient, metrics = jax.grad(critic_loss, has_aux=True)(state.critic, settings, batch, target)
    critic, optimiser = descend(settings.learning_rate, state.critic, gradient, state.optimiser)
    follower = optax.incremental_update(critic, state.target, settings.target_rate)
    return GripperCritic(critic, follower, optimiser), metrics


def _picked(rows: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.take_along_axis(rows, columns[:, None], axis=1)[:, 0]
