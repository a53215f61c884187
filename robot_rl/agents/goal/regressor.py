"""The goal-pose regressor: from image features to keypoints, and the offset to the subgoal.

The settings call it `keypoints`, and a checkpoint calls its weights `head`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.encoders import POSITION_UNIT_M
from robot_rl.agents.networks import Params, init_mlp, mlp

OFFSET_UNIT = np.array([0.02] * 3 + [0.1] * 3, np.float32)  # Metres and radians to about 1.
_HIDDEN = 128
SHOWN_KEYPOINTS = 8  # For each camera. The rest serve only the offset, to keep the policy small.
_BATCH, _WARM_UP_UPDATES = 32, 20
_SMOOTHING = 0.01  # Below this the loss is quadratic; above it, wrong labels weigh no more.
# Noise in training, so that the regressor can use the tool's position until the goal is in sight,
# but cannot memorise the demonstrations by it.
_PLACE_NOISE = 0.01 / POSITION_UNIT_M
_GAIN = 3.0  # On the windows' focus and the cameras' lag, which have far to go in one fit.
_READING_UNIT = 0.3
_SPREAD_WEIGHT = 0.3  # A detector that fires in one place is less likely to have learned a scene.


class View(NamedTuple):
    """The regressor's inputs, with a row for each frame."""

    features: np.ndarray
    rotations_rad: np.ndarray  # Of each tool, since the episode began.
    places: np.ndarray  # Of each tool, in `POSITION_UNIT_M`s. It may have no columns.
    last_motions: np.ndarray  # Of each tool since the frame before, in `OFFSET_UNIT`s.
    tool_poses: np.ndarray  # Not for the network.

    def rows(self, index: np.ndarray | slice) -> "View":
        return View(*(column[index] for column in self))


@dataclass(frozen=True, eq=False)
class Example:
    """One segment of a successful episode."""

    view: View
    offsets: np.ndarray
    ended_by_operator: bool = False


def init_head(
    rng: np.random.Generator, like: View, per_camera: int, readings: int, focus: float
) -> Params:
    """A `focus` of 0 has no gradient, so such a regressor keeps looking at the whole image."""
    (_, cameras, _, _, channels), arms = like.features.shape, like.rotations_rad.shape[1] // 3
    detectors = rng.normal(0, 0.5 / np.sqrt(channels), (cameras, per_camera, channels))
    readers = rng.normal(0, 0.1 / np.sqrt(channels), (cameras, per_camera, readings, channels))
    sizes = [
        cameras * per_camera * (2 + readings) + like.places.shape[1],
        _HIDDEN,
        arms * len(OFFSET_UNIT),
    ]
    head = init_mlp(rng, sizes, output_scale=0.1) | {
        "detectors": detectors,
        "readers": readers,
        "window_centres": np.zeros((cameras, per_camera, 1, 2)),
        "window_focus": np.full((cameras, per_camera, 1), np.sqrt(focus) / _GAIN),
        "tilt": -np.kron(np.eye(arms), np.eye(3, len(OFFSET_UNIT), k=3)),  # Undo any turn.
        "lag": np.zeros(1),
    }
    return {name: array.astype(np.float32) for name, array in head.items()}


@jax.jit
def _forward(head: Params, view: View) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The keypoints that the policy sees, the offsets, and how spread out the detections are."""
    count, cameras, height, width, channels = view.features.shape
    cells = view.features.astype(jnp.float32).reshape(count, cameras, height * width, channels)
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    grid = grid.reshape(-1, 2).astype(np.float32)
    # Each detector learns a window, outside which a look-alike must be far more convincing.
    off_centre = ((grid - head["window_centres"]) ** 2).sum(axis=-1)
    windows = -((_GAIN * head["window_focus"]) ** 2) * off_centre
    detectors = jnp.broadcast_to(head["detectors"], (count, *head["detectors"].shape))
    logits = detectors @ cells.mT + windows
    # A spatial softmax. It is normalised after the sums, where there are far fewer numbers.
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
    sums = weights @ np.c_[grid, (grid**2).sum(axis=-1), np.ones_like(grid[:, 0])]
    total = sums[..., 3:]
    keypoints, squares = jnp.split(sums[..., :3] / total, [2], axis=-1)
    spread = jnp.mean(squares[..., 0] - (keypoints**2).sum(axis=-1))
    # The appearance at a keypoint shows a small rotation, which hardly moves the keypoint.
    appearance = weights @ cells / total
    readings = _READING_UNIT * jnp.einsum("nckd,ckrd->nckr", appearance, head["readers"])
    found: list[Any] = [keypoints.reshape(count, -1), readings.reshape(count, -1), view.places]
    seen = mlp(head, jnp.concatenate(found, axis=1))
    # The arm measures what images barely show: its tilt, and its motion since a delayed frame.
    felt = view.rotations_rad / OFFSET_UNIT[3] @ head["tilt"]
    felt -= _GAIN * head["lag"] * view.last_motions
    return keypoints[:, :, :SHOWN_KEYPOINTS].reshape(count, -1), seen + felt, spread


def locate(head: Params, view: View) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, keypoints in [-1, 1] and each tool's offset in `OFFSET_UNIT`s."""
    # Fixed sizes, because JAX compiles anew for each shape that it meets.
    count = len(view.features)
    size = 1 if count == 1 else _BATCH
    chunks = np.minimum(np.arange(0, count, size)[:, None] + np.arange(size), count - 1)
    parts = [_forward(head, view.rows(rows))[:2] for rows in chunks]
    keypoints, offsets = (np.concatenate(column)[:count] for column in zip(*parts, strict=True))
    return keypoints, offsets


def position_errors_m(head: Params, example: Example) -> np.ndarray:
    """For each frame, the error of the predicted goal position, for the worse arm."""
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
    # Keep the frames on a GPU. On the CPU, that would only be a second copy.
    resident = None if jax.default_backend() == "cpu" else jnp.asarray(np.stack(frames))
    rotations_rad = np.concatenate([example.view.rotations_rad for example in examples])
    places = np.concatenate([example.view.places for example in examples])
    last_motions = np.concatenate([example.view.last_motions for example in examples])
    spread_weight = _SPREAD_WEIGHT * bool(head["window_focus"].any())
    offsets = np.concatenate([example.offsets for example in examples])
    offsets = (_by_arm(offsets) / OFFSET_UNIT).reshape(offsets.shape)
    optimiser = optax.scale_by_adam().init(head)
    for done in range(updates):
        rows = rng.integers(len(frames), size=_BATCH)
        blurred = rng.normal(places[rows], _PLACE_NOISE).astype(np.float32)
        features: Any = np.stack([frames[r] for r in rows]) if resident is None else resident[rows]
        view = View(
            features, rotations_rad[rows], blurred, last_motions[rows], np.empty((_BATCH, 0))
        )
        rate = learning_rate * min((done + 1) / _WARM_UP_UPDATES, 1 - done / updates)
        head, optimiser = _update(head, optimiser, view, offsets[rows], spread_weight, rate)
        on_update(done + 1)
    return {name: np.array(array) for name, array in head.items()}


def _by_arm(offsets: Any) -> Any:
    return offsets.reshape(len(offsets), -1, len(OFFSET_UNIT))


def _offset_loss(head: Params, view: View, offsets: jax.Array, spread_weight: float) -> jax.Array:
    _, predicted, spread = _forward(head, view)
    errors = jnp.sqrt((predicted - offsets) ** 2 + _SMOOTHING**2)
    # Far from the goal, a rough direction will do, and the goal may not even be in sight.
    distances = jnp.linalg.norm(_by_arm(offsets)[..., :3], axis=-1, keepdims=True)
    return (_by_arm(errors) / (1 + distances)).mean() + spread_weight * spread


@jax.jit
def _update(
    head: Params,
    optimiser: optax.OptState,
    view: View,
    offsets: jax.Array,
    spread_weight: float,
    rate: float,
) -> tuple[Params, optax.OptState]:
    gradient = jax.grad(_offset_loss)(head, view, offsets, spread_weight)
    direction, optimiser = optax.scale_by_adam().update(gradient, optimiser)
    return jax.tree.map(lambda value, step: value - rate * step, head, direction), optimiser
