"""Changes of light and stray objects. Nothing is shifted: position is what the agent reads."""

import cv2
import numpy as np


def augmented(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of (..., H, W, 3) uint8 frames, each with its own brightness, tint and blobs."""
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
