"""Offline RL: a weight for each stored step, by its advantage, as in IQL and AWR.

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
_ACTION_GAIN, _POOLING_UPDATES = 3.0, 500
_MAX_EXPONENT = 1.5


def step_weights(
    episodes: Sequence[Batch],
    updates: int,
    rng: np.random.Generator,
    on_fold: Callable[[], None] = lambda: None,
) -> list[np.ndarray]:
    """For each episode's transitions, weights with an overall mean of 1.

    An observation ends with the clone's action.
    """
    steps = Batch(*map(np.concatenate, zip(*(each.columns for each in episodes), strict=True)))
    lengths = [len(each.returns) for each in episodes]
    folds = np.repeat(rng.permutation(len(episodes)) % FOLDS, lengths)
    values, targets = np.zeros((2, len(folds)))
    for fold in range(FOLDS):
        is_judged = folds == fold
        params = _fitted(steps, np.flatnonzero(~is_judged | is_judged.all()), updates, rng)
        values[is_judged] = np.asarray(_values(params, steps.observations))[is_judged]
        targets[is_judged] = np.asarray(_targets(params, steps))[is_judged]
        on_fold()
    scales = np.maximum(np.abs(values), _MIN_VALUE * np.abs(values).max() + 1e-9)
    own = _standardised((targets - values) / scales)
    returns = np.repeat([each.returns.sum() for each in episodes], lengths)
    # A step's own advantage is noisy, so what like actions gained and the return count too.
    exponents = (own + _standardised(returns)) / 2 + _standardised(_pooled(steps, own, rng))
    weights = np.exp(exponents.clip(-10, _MAX_EXPONENT))
    return np.split((weights / weights.mean()).astype(np.float32), np.cumsum(lengths)[:-1])


def value_loss(params: Params, target_params: Params, batch: Any, key: jax.Array) -> jax.Array:
    blur = _NOISE * jax.random.normal(key, batch.observations.shape)
    errors = _targets(target_params, batch) - _values(params, batch.observations + blur)
    return jnp.mean(jnp.where(errors > 0, _EXPECTILE, 1 - _EXPECTILE) * errors**2)


def _pooled(steps: Batch, advantages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The advantage as a function of the clone's action, and of how the step differed from it."""
    cloned = steps.observations[:, -steps.actions.shape[1] :]
    inputs = _ACTION_GAIN * np.hstack([cloned, steps.actions - cloned])
    regression = steps._replace(
        observations=inputs,
        next_observations=inputs,
        returns=advantages.clip(-2, 2).astype(np.float32),
        discounts=0 * steps.discounts,
    )
    params = _fitted(regression, np.arange(len(inputs)), _POOLING_UPDATES, rng)
    return np.asarray(_values(params, inputs))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-6)


def _values(params: Params, observations: Any) -> jax.Array:
    return mlp(params, observations)[..., 0]


def _targets(params: Params, batch: Any) -> jax.Array:
    return batch.returns + batch.discounts * _values(params, batch.next_observations)


def _fitted(steps: Batch, rows: np.ndarray, updates: int, rng: np.random.Generator) -> Params:
    params = init_mlp(rng, [steps.observations.shape[1], *_HIDDEN_SIZES, 1])
    keys = jax.random.split(jax.random.PRNGKey(rng.integers(2**31)), updates)
    return _updated(params, steps, rng.choice(rows, (updates, _BATCH)), keys)


@jax.jit
def _updated(params: Params, steps: Batch, batches: jax.Array, keys: jax.Array) -> Params:
    start = params, params, optax.adam(_RATE).init(params)
    return jax.lax.scan(functools.partial(_update, steps), start, (batches, keys))[0][1]


def _update(steps: Batch, state: tuple, drawn: tuple) -> tuple[tuple, None]:
    (params, target_params, optimiser), (rows, key) = state, drawn
    gradient = jax.grad(value_loss)(params, target_params, steps.rows(rows), key)
    params, optimiser = adam_step(_RATE, params, gradient, optimiser)
    return (params, optax.incremental_update(params, target_params, _TARGET_RATE), optimiser), None
