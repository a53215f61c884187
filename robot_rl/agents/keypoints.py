"""The keypoint head: from cached features to a few image points and the offset to the goal.

Its labels cost nothing. In a successful episode, the arm's own last pose tells every earlier
frame where the goal was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.spatial.transform import Rotation

from robot_rl.agents.networks import Params, init_mlp, mlp

OFFSET_UNIT = np.array([0.02] * 3 + [0.1] * 3, np.float32)  # Metres and radians to about 1.
_HIDDEN = 128
_BATCH = 32
_SMOOTHING = 0.01  # Below this the loss is quadratic; above it, wrong labels pull no harder.


@dataclass(frozen=True, eq=False)
class Example:
    """The frames of one successful episode."""

    features: np.ndarray
    rotations_rad: np.ndarray  # The tool's, since the episode began.
    offsets: np.ndarray


def goal_offsets(tool_poses: np.ndarray) -> np.ndarray:
    """From each pose to the last, along the tool's axes, in metres and radians."""
    rotations = Rotation.from_quat(tool_poses[:, 3:])
    shifts_m = rotations.inv().apply(tool_poses[-1, :3] - tool_poses[:, :3])
    return np.hstack([shifts_m, (rotations.inv() * rotations[-1]).as_rotvec()]).astype(np.float32)


def init_head(rng: np.random.Generator, cameras: int, channels: int, per_camera: int) -> Params:
    detectors = rng.normal(0, 0.5 / np.sqrt(channels), (cameras, per_camera, channels))
    readout = init_mlp(rng, [cameras * per_camera * 2, _HIDDEN, len(OFFSET_UNIT)], output_scale=0.1)
    tilt = -np.eye(3, len(OFFSET_UNIT), k=3, dtype=np.float32)  # At first: undo any turn.
    return {"detectors": detectors.astype(np.float32), "tilt": tilt, **readout}


@jax.jit
def _forward(
    head: Params, features: jax.Array, rotations_rad: jax.Array
) -> tuple[jax.Array, jax.Array]:
    count, cameras, height, width, channels = features.shape
    cells = features.astype(jnp.float32).reshape(count, cameras, height * width, channels)
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    attention = jax.nn.softmax(jnp.einsum("ncpd,ckd->nckp", cells, head["detectors"]))
    keypoints = (attention @ grid.reshape(-1, 2).astype(np.float32)).reshape(count, -1)
    # A small tilt barely shows in the images, but the arm measures it exactly.
    return keypoints, mlp(head, keypoints) + rotations_rad / OFFSET_UNIT[3:] @ head["tilt"]


def locate(
    head: Params, features: np.ndarray, rotations_rad: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, keypoints in [-1, 1] and the offset to the goal in `OFFSET_UNIT`s."""
    # Fixed sizes, because JAX compiles anew for each shape that it meets.
    count, size = len(features), 1 if len(features) == 1 else _BATCH
    chunks = np.minimum(np.arange(0, count, size)[:, None] + np.arange(size), count - 1)
    parts = [_forward(head, features[rows], rotations_rad[rows]) for rows in chunks]
    keypoints, offsets = (np.concatenate(column)[:count] for column in zip(*parts, strict=True))
    return keypoints, offsets


def position_errors_m(head: Params, example: Example) -> np.ndarray:
    _, predicted = locate(head, example.features, example.rotations_rad)
    return np.linalg.norm((predicted * OFFSET_UNIT - example.offsets)[:, :3], axis=1)


def fit_head(
    head: Params,
    examples: Sequence[Example],
    updates: int,
    learning_rate: float,
    rng: np.random.Generator,
    on_update: Callable[[int], None] = lambda done: None,
) -> Params:
    frames = [frame for example in examples for frame in example.features]
    rotations_rad = np.concatenate([example.rotations_rad for example in examples])
    offsets = np.concatenate([example.offsets for example in examples]) / OFFSET_UNIT
    optimiser = optax.scale_by_adam().init(head)
    for done in range(updates):
        rows = rng.integers(len(frames), size=_BATCH)
        batch = np.stack([frames[row] for row in rows]), rotations_rad[rows], offsets[rows]
        rate = learning_rate * min((done + 1) / 20, 1 - done / updates)
        head, optimiser = _descend(head, optimiser, batch, rate)
        on_update(done + 1)
    return {name: np.array(array) for name, array in head.items()}


def _offset_loss(head: Params, batch: tuple[jax.Array, ...]) -> jax.Array:
    features, rotations_rad, offsets = batch
    _, predicted = _forward(head, features, rotations_rad)
    return jnp.sqrt((predicted - offsets) ** 2 + _SMOOTHING**2).mean()


@jax.jit
def _descend(
    head: Params, optimiser: optax.OptState, batch: tuple[jax.Array, ...], rate: float
) -> tuple[Params, optax.OptState]:
    gradient = jax.grad(_offset_loss)(head, batch)
    direction, optimiser = optax.scale_by_adam().update(gradient, optimiser)
    return jax.tree.map(lambda value, step: value - rate * step, head, direction), optimiser
