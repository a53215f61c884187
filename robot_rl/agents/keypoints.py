"""The keypoint head: from cached features to a few image points and the offset to the key pose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.networks import Params, init_mlp, mlp

OFFSET_UNIT = np.array([0.02] * 3 + [0.1] * 3, np.float32)  # Metres and radians to about 1.
PLACE_UNIT_M = 0.05
_HIDDEN = 128
_SHOWN_KEYPOINTS = 8  # For each camera. The rest serve only the offset, to keep the policy small.
_BATCH = 32
_SMOOTHING = 0.01  # Below this the loss is quadratic; above it, wrong labels pull no harder.
# In training. So the head uses the tool's place until the goal is in sight, and cannot learn the
# demonstrations by heart from it.
_PLACE_NOISE = 0.01 / PLACE_UNIT_M


class View(NamedTuple):
    """What the head reads, a row for each frame."""

    features: np.ndarray
    rotations_rad: np.ndarray  # Of each tool, since the episode began.
    places: np.ndarray  # Of each tool, in `PLACE_UNIT_M`s. No columns in a task with one leg.
    tool_poses: np.ndarray  # Not for the network.

    def rows(self, index: np.ndarray | slice) -> "View":
        return View(*(column[index] for column in self))


@dataclass(frozen=True, eq=False)
class Example:
    """One leg of a successful episode."""

    view: View
    offsets: np.ndarray
    ended_by_operator: bool = False


def init_head(rng: np.random.Generator, like: View, per_camera: int) -> Params:
    (_, cameras, _, _, channels), arms = like.features.shape, like.rotations_rad.shape[1] // 3
    detectors = rng.normal(0, 0.5 / np.sqrt(channels), (cameras, per_camera, channels))
    sizes = [cameras * per_camera * 2 + like.places.shape[1], _HIDDEN, arms * len(OFFSET_UNIT)]
    readout = init_mlp(rng, sizes, output_scale=0.1)
    tilt = -np.kron(np.eye(arms), np.eye(3, len(OFFSET_UNIT), k=3))  # At first: undo any turn.
    return {"detectors": detectors.astype(np.float32), "tilt": tilt.astype(np.float32), **readout}


@jax.jit
def _forward(head: Params, view: View) -> tuple[jax.Array, jax.Array]:
    count, cameras, height, width, channels = view.features.shape
    cells = view.features.astype(jnp.float32).reshape(count, cameras, height * width, channels)
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    attention = jax.nn.softmax(jnp.einsum("ncpd,ckd->nckp", cells, head["detectors"]))
    keypoints = attention @ grid.reshape(-1, 2).astype(np.float32)
    seen = mlp(head, jnp.concatenate([keypoints.reshape(count, -1), view.places], axis=1))
    shown = keypoints[:, :, :_SHOWN_KEYPOINTS].reshape(count, -1)
    # A small tilt barely shows in the images, but the arm measures it exactly.
    return shown, seen + view.rotations_rad / OFFSET_UNIT[3] @ head["tilt"]


def locate(head: Params, view: View) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, keypoints in [-1, 1] and each tool's offset in `OFFSET_UNIT`s."""
    # Fixed sizes, because JAX compiles anew for each shape that it meets.
    count = len(view.features)
    size = 1 if count == 1 else _BATCH
    chunks = np.minimum(np.arange(0, count, size)[:, None] + np.arange(size), count - 1)
    parts = [_forward(head, view.rows(rows)) for rows in chunks]
    keypoints, offsets = (np.concatenate(column)[:count] for column in zip(*parts, strict=True))
    return keypoints, offsets


def position_errors_m(head: Params, example: Example) -> np.ndarray:
    """For each frame, of the tool that is placed worst."""
    _, predicted = locate(head, example.view)
    errors = _by_arm(predicted) * OFFSET_UNIT - _by_arm(example.offsets)
    return np.linalg.norm(errors[..., :3], axis=2).max(axis=1)


def fit_head(
    head: Params,
    examples: Sequence[Example],
    updates: int,
    learning_rate: float,
    rng: np.random.Generator,
    on_update: Callable[[int], None] = lambda done: None,
) -> Params:
    frames = [frame for example in examples for frame in example.view.features]
    rotations_rad = np.concatenate([example.view.rotations_rad for example in examples])
    places = np.concatenate([example.view.places for example in examples])
    offsets = np.concatenate([example.offsets for example in examples])
    offsets = (_by_arm(offsets) / OFFSET_UNIT).reshape(offsets.shape)
    optimiser = optax.scale_by_adam().init(head)
    for done in range(updates):
        rows = rng.integers(len(frames), size=_BATCH)
        blurred = rng.normal(places[rows], _PLACE_NOISE).astype(np.float32)
        features = np.stack([frames[row] for row in rows])
        view = View(features, rotations_rad[rows], blurred, np.empty((_BATCH, 0)))
        rate = learning_rate * min((done + 1) / 20, 1 - done / updates)
        head, optimiser = _descend(head, optimiser, view, offsets[rows], rate)
        on_update(done + 1)
    return {name: np.array(array) for name, array in head.items()}


def _by_arm(offsets: Any) -> Any:
    return offsets.reshape(len(offsets), -1, len(OFFSET_UNIT))


def _offset_loss(head: Params, view: View, offsets: jax.Array) -> jax.Array:
    _, predicted = _forward(head, view)
    errors = jnp.sqrt((predicted - offsets) ** 2 + _SMOOTHING**2)
    # Far off, a rough bearing will do, and the goal may not even be in sight.
    distances = jnp.linalg.norm(_by_arm(offsets)[..., :3], axis=-1, keepdims=True)
    return (_by_arm(errors) / (1 + distances)).mean()


@jax.jit
def _descend(
    head: Params, optimiser: optax.OptState, view: View, offsets: jax.Array, rate: float
) -> tuple[Params, optax.OptState]:
    gradient = jax.grad(_offset_loss)(head, view, offsets)
    direction, optimiser = optax.scale_by_adam().update(gradient, optimiser)
    return jax.tree.map(lambda value, step: value - rate * step, head, direction), optimiser
