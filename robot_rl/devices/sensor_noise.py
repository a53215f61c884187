"""Tells a sensor's pictures from rendered ones, by their noise."""

import cv2
import numpy as np

# Cancels flat areas, ramps and straight edges. Of white noise it leaves six times as much.
_CURVATURE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32)
_MIN_GRAIN = 3  # The median that is left of noise of 0.7 grey levels. Rounding alone leaves 1.
_SAMPLE_SIDE_PX = 96
_TILES = 6
_MIN_NOISY_TILES = 0.75  # The rest may be saturated, or show something that moves.
_MIN_FLICKER = 0.03  # The fraction of a tile's pixels that must get brighter, and also darker.


def is_blank(pixels: np.ndarray) -> bool:
    return bool(np.all(pixels == pixels[0, 0]))


def is_grainy(pixels: np.ndarray) -> bool:
    """Whether most of one picture is as rough as noise makes it."""
    left = cv2.filter2D(pixels[..., 1].astype(np.float32), -1, _CURVATURE)
    return bool(np.median(np.abs(left)) >= _MIN_GRAIN)


def sample(pixels: np.ndarray) -> np.ndarray:
    """Returns a grid of single pixels. Averaging would remove the noise."""
    size = (_SAMPLE_SIDE_PX, _SAMPLE_SIDE_PX)
    return cv2.resize(pixels[..., 1], size, interpolation=cv2.INTER_NEAREST).astype(np.int16)


def differ_by_noise(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two samples differ by noise, which flickers everywhere. Motion changes patches."""
    side_px = _SAMPLE_SIDE_PX // _TILES
    tiles = np.sign(after - before).reshape(_TILES, side_px, _TILES, side_px)
    flicker = np.minimum((tiles > 0).mean((1, 3)), (tiles < 0).mean((1, 3)))
    return bool(np.mean(flicker >= _MIN_FLICKER) >= _MIN_NOISY_TILES)
