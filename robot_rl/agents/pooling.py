"""HIL-SERL's learned spatial pooling of the backbone's last feature maps. The critics train it.

With it, an observation vector ends with each camera's feature maps, flattened.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents.networks import Params

_KERNELS, _EMBEDDING = 8, 256  # For each channel, and for each camera.


def init_pooling(rng: np.random.Generator, cameras: int, cells: int, channels: int) -> Params:
    pooled = channels * _KERNELS
    params = {
        "kernels": rng.normal(0, cells**-0.5, (cameras, cells, channels, _KERNELS)),
        "weight": rng.normal(0, pooled**-0.5, (cameras, pooled, _EMBEDDING)),
        "bias": np.zeros((cameras, _EMBEDDING)),
        "gain": np.ones((cameras, _EMBEDDING)),
        "shift": np.zeros((cameras, _EMBEDDING)),
    }
    return {name: array.astype(np.float32) for name, array in params.items()}


def embedded_size(pooling: Params | None) -> int:
    return pooling["bias"].size if pooling else 0


@jax.jit
def embedded(pooling: Params | None, observations: jax.Array) -> jax.Array:
    """Replaces the feature maps by their embedding. With no pooling, it changes nothing."""
    if not pooling:
        return observations
    rows, shape = observations.shape[:-1], pooling["kernels"].shape[:-1]
    state, maps = jnp.split(observations, [observations.shape[-1] - math.prod(shape)], axis=-1)
    pooled = jnp.einsum("...cpd,cpdk->...cdk", maps.reshape(*rows, *shape), pooling["kernels"])
    x = jnp.einsum("...cf,cfe->...ce", pooled.reshape(*rows, shape[0], -1), pooling["weight"])
    x = jax.nn.standardize(x + pooling["bias"], epsilon=1e-6) * pooling["gain"] + pooling["shift"]
    return jnp.concatenate([state, jnp.tanh(x).reshape(*rows, -1)], axis=-1)
