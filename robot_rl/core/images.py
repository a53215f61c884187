"""Crops, resizes and compresses camera frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:  # It would load SciPy in every camera's process.
    from robot_rl.core.episode import Crop

_MAX_LOSSLESS_PIXELS = 256 * 256  # Smaller frames are barely resized, so JPEG would show.


def crop_and_resize(pixels: np.ndarray, crop: "Crop | None", size_px: int) -> np.ndarray:
    """Cuts out `crop`, by default the central square, and resizes it to a square."""
    height_px, width_px = pixels.shape[:2]
    side_px = min(height_px, width_px)
    left, top, width, height = (width_px - side_px) // 2, (height_px - side_px) // 2, *[side_px] * 2
    if crop:
        left, top = int(crop[0] * width_px + 1e-6), int(crop[1] * height_px + 1e-6)
        width, height = max(1, round(crop[2] * width_px)), max(1, round(crop[3] * height_px))
    cropped = pixels[top : top + height, left : left + width]
    method = cv2.INTER_AREA if width * height >= size_px**2 else cv2.INTER_LINEAR
    return cv2.resize(cropped, (size_px, size_px), interpolation=method)


def side_by_side(frames: Sequence[np.ndarray], height_px: int | None = None) -> np.ndarray:
    """Joins frames in a row, by default as high as the first. No frames give a black square."""
    frames = frames or [np.zeros((64, 64, 3), np.uint8)]
    height_px = height_px or len(frames[0])
    sizes = [(max(2, round(f.shape[1] * height_px / len(f) / 2) * 2), height_px) for f in frames]
    return np.hstack([cv2.resize(frame, size) for frame, size in zip(frames, sizes, strict=True)])


def compressed(pixels: np.ndarray, lossy: bool = False) -> bytes:
    """Encodes RGB as PNG, or as JPEG if the frame is large or `lossy` is set."""
    is_small = pixels.shape[0] * pixels.shape[1] <= _MAX_LOSSLESS_PIXELS
    kind = ".png" if is_small and not lossy else ".jpg"
    return cv2.imencode(kind, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def decompressed(content: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    if pixels is None:
        raise ValueError("a frame is neither a PNG nor a JPEG")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
