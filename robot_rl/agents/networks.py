"""Multi-layer perceptrons with LayerNorm, as plain functions of a flat dict of arrays."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Params = dict[str, Any]
Metrics = dict[str, jax.Array]
_LOG_STD_RANGE = (-5.0, 1.0)


def init_mlp(rng: np.random.Generator, sizes: Sequence[int], output_scale: float = 0.01) -> Params:
    params = {}
    for layer, (fan_in, fan_out) in enumerate(itertools.pairwise(sizes)):
        is_hidden = layer < len(sizes) - 2
        bound = np.sqrt(6 / (fan_in + fan_out)) * (1 if is_hidden else output_scale)
        params[f"weight{layer}"] = rng.uniform(-bound, bound, (fan_in, fan_out))
        params[f"bias{layer}"] = np.zeros(fan_out)
        if is_hidden:
            params[f"gain{layer}"] = np.ones(fan_out)
            params[f"shift{layer}"] = np.zeros(fan_out)
    return {name: array.astype(np.float32) for name, array in params.items()}


def mlp(params: Params, x: jax.Array) -> jax.Array:
    hidden_layers = sum(name.startswith("gain") for name in params)
    for layer in range(hidden_layers):
        x = x @ params[f"weight{layer}"] + params[f"bias{layer}"]
        x = jax.nn.standardize(x, epsilon=1e-6) * params[f"gain{layer}"] + params[f"shift{layer}"]
        x = jax.nn.relu(x)
    return x @ params[f"weight{hidden_layers}"] + params[f"bias{hidden_layers}"]


def q_values(critics: Params, observations: jax.Array, actions: jax.Array) -> jax.Array:
    """Values of shape (critics, batch). The first axis of every parameter is the ensemble."""
    x = jnp.concatenate([observations, actions], axis=-1)
    if jax.default_backend() != "cpu":
        return jax.vmap(mlp, in_axes=(0, None))(critics, x)[..., 0]
    # On a CPU, separate matrix multiplies make an update a quarter faster than batched ones.
    members = ({n: a[i] for n, a in critics.items()} for i in range(len(critics["bias0"])))
    return jnp.stack([mlp(member, x)[..., 0] for member in members])


def gaussian(actor: Params, observations: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean, and the logarithm of the standard deviation."""
    mean, raw_log_std = jnp.split(mlp(actor, observations), 2, axis=-1)
    low, high = _LOG_STD_RANGE
    return mean, low + (high - low) * jax.nn.sigmoid(raw_log_std + 0.5)


def squashed_gaussian(
    actor: Params, observations: jax.Array, noise: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The action for standard normal `noise`, its log density, and the action for no noise."""
    mean, log_std = gaussian(actor, observations)
    unsquashed = mean + jnp.exp(log_std) * noise
    log_gaussian = -0.5 * (noise**2 + jnp.log(2 * jnp.pi)) - log_std
    log_tanh_slope = 2 * (jnp.log(2.0) - unsquashed - jax.nn.softplus(-2 * unsquashed))
    return jnp.tanh(unsquashed), (log_gaussian - log_tanh_slope).sum(-1), jnp.tanh(mean)


def adam_step(rate: float, params: Any, gradient: Any, optimiser: Any) -> tuple[Any, Any]:
    """Returns the new parameters and the new state of the optimiser."""
    changes, optimiser = optax.adam(rate).update(gradient, optimiser)
    return optax.apply_updates(params, changes), optimiser
