"""Random changes to frames."""

import cv2
import numpy as np

_SHIFT_PX = 4


def augmented(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of (..., H, W, 3) uint8 frames, each with its own brightness, tint and blobs.

    Nothing is shifted: position is what the keypoint head reads.
    """
    result = frames.reshape(-1, *frames.shape[-3:]).copy()
    size_px = frames.shape[-2]
    for frame in result:
        gains = rng.uniform(0.75, 1.25) * rng.uniform(0.9, 1.1, 3)
        frame[:] = cv2.transform(frame, np.diag(gains))
        for _ in range(rng.integers(3)):
            centre = rng.integers(size_px, size=2).tolist()
            radii = rng.integers(1, size_px // 12 + 1, size=2).tolist()
            colour = rng.integers(256, size=3).tolist()
            cv2.ellipse(frame, centre, radii, rng.uniform(0, 180), 0, 360, colour, cv2.FILLED)
    return result.reshape(frames.shape)


def shifted(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """HIL-SERL's: (N, cameras, H, W, 3), each moved a little, its cameras alike, edges repeated."""
    margin, (height, width) = (_SHIFT_PX, _SHIFT_PX), frames.shape[2:4]
    padded = np.pad(frames, ((0, 0), (0, 0), margin, margin, (0, 0)), mode="edge")
    corners = rng.integers(2 * _SHIFT_PX + 1, size=(len(frames), 2))
    pairs = zip(padded, corners, strict=True)
    return np.stack([each[:, y : y + height, x : x + width] for each, (y, x) in pairs])
