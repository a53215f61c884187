"""Offline RL: a weight for each stored step, by how far it raised the value, as in IQL and AWR.

Cloning with these weights keeps the good parts of failures, and drops the bad parts of successes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import Params, adam_step, init_mlp, mlp
from robot_rl.agents.replay_buffer import Batch

# An episode is judged by a value function that was fitted on the others. Its own would have
# memorised how it ends, and find every step as good as expected.
FOLDS = 4
_EXPECTILE = 0.7  # Above a half, the value is that of the better ways to go on.
_HIDDEN_SIZES, _BATCH, _RATE, _TARGET_RATE, _NOISE = (128, 128), 128, 1e-3, 0.02, 0.2
_MIN_VALUE = 0.1  # Of the largest. Advantages are relative to the value, down to this.
_TEMPERATURE, _MAX_EXPONENT = 1.0, 0.5  # In standard deviations of the advantage.


def step_weights(
    episodes: Sequence[Batch],
    updates: int,
    rng: np.random.Generator,
    on_fold: Callable[[], None] = lambda: None,
) -> list[np.ndarray]:
    """For each episode's transitions, weights with an overall mean of 1."""
    steps = Batch(*map(np.concatenate, zip(*(each.columns for each in episodes), strict=True)))
    lengths = [len(each.returns) for each in episodes]
    folds = np.repeat(rng.permutation(len(episodes)) % FOLDS, lengths)
    values, targets = np.zeros((2, len(folds)))
    for fold in range(FOLDS):
        is_judged = folds == fold
        rows = rng.choice(np.flatnonzero(~is_judged | is_judged.all()), (updates, _BATCH))
        params = init_mlp(rng, [steps.observations.shape[1], *_HIDDEN_SIZES, 1])
        params = _fitted(params, steps, rows, jax.random.PRNGKey(rng.integers(2**31)))
        values[is_judged] = np.asarray(_values(params, steps.observations))[is_judged]
        targets[is_judged] = np.asarray(_targets(params, steps))[is_judged]
        on_fold()
    scales = np.maximum(np.abs(values), _MIN_VALUE * np.abs(values).max() + 1e-9)
    advantages = (targets - values) / scales
    exponents = (advantages - np.median(advantages)) / (_TEMPERATURE * advantages.std() + 1e-9)
    weights = np.exp(exponents.clip(-10, _MAX_EXPONENT))
    return np.split((weights / weights.mean()).astype(np.float32), np.cumsum(lengths)[:-1])


def value_loss(params: Params, target_params: Params, batch: Any, key: jax.Array) -> jax.Array:
    blur = _NOISE * jax.random.normal(key, batch.observations.shape)
    errors = _targets(target_params, batch) - _values(params, batch.observations + blur)
    return jnp.mean(jnp.where(errors > 0, _EXPECTILE, 1 - _EXPECTILE) * errors**2)


def _values(params: Params, observations: Any) -> jax.Array:
    return mlp(params, observations)[..., 0]


def _targets(params: Params, batch: Any) -> jax.Array:
    return batch.returns + batch.discounts * _values(params, batch.next_observations)


@jax.jit
def _fitted(params: Params, steps: Batch, rows: jax.Array, key: jax.Array) -> Params:
    start = params, params, optax.adam(_RATE).init(params)
    keys = jax.random.split(key, len(rows))
    return jax.lax.scan(functools.partial(_update, steps), start, (rows, keys))[0][1]


def _update(steps: Batch, state: tuple, drawn: tuple) -> tuple[tuple, None]:
    (params, target_params, optimiser), (rows, key) = state, drawn
    gradient = jax.grad(value_loss)(params, target_params, steps.rows(rows), key)
    params, optimiser = adam_step(_RATE, params, gradient, optimiser)
    return (params, optax.incremental_update(params, target_params, _TARGET_RATE), optimiser), None
