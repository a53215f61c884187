"""The base policy's vision: from the backbone's feature maps to keypoints, by spatial softmax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents.networks import Params

_MAP_CHANNELS, _MAP_EMBEDDING = 4, 32
_KEYPOINT_GAIN = 4.0


def init(
    rng: np.random.Generator, shape: tuple[int, ...], per_camera: int, reads_map: bool
) -> Params:
    """With `reads_map` it also has weights for each place in the image, to suit a fixed camera."""
    cameras, height, width, channels = shape
    detectors = cameras, per_camera + _MAP_CHANNELS * reads_map, channels
    params = {"detectors": rng.normal(0, 0.5 / np.sqrt(channels), detectors)}
    if reads_map:
        cells = cameras * height * width * _MAP_CHANNELS
        params["map_weight"] = rng.normal(0, 0.01, (cells, _MAP_EMBEDDING))
    return params


def embed(params: Params, mean_map: Any, features: Any) -> tuple[jax.Array, jax.Array]:
    """A vector for each frame, and how spread out the detections are."""
    count, _, height, width, channels = features.shape
    by_camera = []
    for camera, detectors in enumerate(params["detectors"]):  # Faster on a CPU than an einsum.
        cells = features[:, camera].astype(jnp.float32) - mean_map[camera]
        responses = cells.reshape(-1, channels) @ detectors.T
        by_camera.append(responses.reshape(count, height * width, -1))
    responses, parts = jnp.stack(by_camera, axis=1), []
    if "map_weight" in params:
        maps, responses = jnp.split(responses, [_MAP_CHANNELS], axis=-1)
        parts.append(jnp.tanh(jax.nn.relu(maps).reshape(count, -1) @ params["map_weight"]))
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    moments = np.c_[grid.reshape(-1, 2), (grid**2).sum(axis=-1).ravel()].astype(np.float32)
    found = jnp.einsum("ncpk,pm->nckm", jax.nn.softmax(responses, axis=2), moments)
    keypoints, squares = found[..., :2], found[..., 2]
    spread = jnp.mean(squares - (keypoints**2).sum(axis=-1))
    return jnp.hstack([_KEYPOINT_GAIN * keypoints.reshape(count, -1), *parts]), spread


def in_embedding(params: Params, embedding: np.ndarray) -> np.ndarray:
    """The keypoints that `embed` found, as (frames, cameras, keypoints, 2)."""
    end = -_MAP_EMBEDDING if "map_weight" in params else None
    cameras = len(params["detectors"])
    return embedding[:, :end].reshape(len(embedding), cameras, -1, 2) / _KEYPOINT_GAIN
