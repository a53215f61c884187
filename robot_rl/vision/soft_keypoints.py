"""Vision that needs no labels: where each feature is strongest and weakest, and its mean."""

import numpy as np
from scipy.special import softmax

NUMBERS_PER_CHANNEL = 5
_SHARPNESS = 2.0  # The features are whitened, so this suits any scene.


def soft_keypoints(features: np.ndarray) -> np.ndarray:
    """A vector for each frame, from features shaped (frames, cameras, height, width, channels)."""
    count, cameras, height, width, channels = features.shape
    cells = features.astype(np.float32).reshape(count, cameras, -1, channels).swapaxes(2, 3)
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    places = [softmax(sign * _SHARPNESS * cells, axis=-1) @ grid.reshape(-1, 2) for sign in (1, -1)]
    columns = np.concatenate([*places, cells.mean(axis=-1, keepdims=True)], axis=-1)
    return columns.reshape(count, -1).astype(np.float32)
