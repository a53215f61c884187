"""Finds the frames that a source repeats, from the frames alone: a sensor's have noise."""

import zlib
from collections import deque

import cv2
import numpy as np

from robot_rl.devices.frame_post import Appearance, Picture

_BUFFERS = 4  # A frozen driver may go round its buffers, of which OpenCV asks for this many.
_NOISY_FRAMES = _BUFFERS + 1  # In a row. They prove that there is a sensor.
# Cancels flat areas, ramps and straight edges. Of white noise it leaves six times as much.
_CURVATURE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32)
_MIN_GRAIN = 3  # The median that is left of noise of 0.7 grey levels. Rounding alone leaves 1.
_SAMPLE_SIDE_PX = 96
_TILES = 6
_MIN_NOISY_TILES = 0.75  # The rest may be saturated, or show something that moves.
_MIN_FLICKER = 0.03  # The fraction of a tile's pixels that must get brighter, and also darker.


class RepeatFilter:
    """Drops repeated frames of a real sensor, whose noise makes each new frame differ."""

    def __init__(self, stale_s: float, frozen_checksum: int | None = None) -> None:
        """`frozen_checksum` identifies the picture that the camera froze on before a reopening."""
        self._stale_s, self._frozen_checksum = stale_s, frozen_checksum
        self._recent: deque[int] = deque(maxlen=_BUFFERS)
        self._sample: np.ndarray | None = None
        self._noisy_frames = 0
        self._is_rendered = False
        self.picture = Picture(-1, 0.0, -1, Appearance.UNKNOWN)

    def passes(self, pixels: np.ndarray, time_s: float, is_stamped: bool) -> bool:
        """Whether the frame may be used. If so, `picture` is what it shows."""
        checksum, has_sensor = zlib.crc32(pixels.tobytes()), self._noisy_frames >= _NOISY_FRAMES
        if checksum == self._frozen_checksum or (has_sensor and checksum in self._recent):
            return False
        if checksum != self.picture.checksum:
            self._note_change(pixels, checksum, time_s)
            if self.picture.number > 0:
                return True
        if self.picture.look == Appearance.UNKNOWN:
            self.picture = self.picture._replace(look=_look(pixels))
        # Identical noise, with no stamp to say that the frame is new, is a repeat.
        if self.picture.look == Appearance.GRAINY and not (is_stamped or self._is_rendered):
            return False
        has_lasted = time_s - self.picture.since_s > self._stale_s
        self._is_rendered |= has_lasted and self.picture.look == Appearance.CLEAN
        return True

    def _note_change(self, pixels: np.ndarray, checksum: int, time_s: float) -> None:
        # A moving texture can look like noise, so a source known to be rendered is not retested.
        if self._noisy_frames < _NOISY_FRAMES and not self._is_rendered:
            before, self._sample = self._sample, _sample(pixels)
            is_noise = before is not None and _differ_by_noise(before, self._sample)
            is_new = checksum not in self._recent
            self._noisy_frames = self._noisy_frames + 1 if is_noise and is_new else 0
        self._recent.append(checksum)
        self.picture = Picture(checksum, time_s, self.picture.number + 1, Appearance.UNKNOWN)


def _look(pixels: np.ndarray) -> Appearance:
    """Classifies one picture. It is grainy if most of it is as rough as noise makes it."""
    if np.all(pixels == pixels[0, 0]):
        return Appearance.BLANK
    left = cv2.filter2D(pixels[..., 1].astype(np.float32), -1, _CURVATURE)
    return Appearance.GRAINY if np.median(np.abs(left)) >= _MIN_GRAIN else Appearance.CLEAN


def _sample(pixels: np.ndarray) -> np.ndarray:
    """Returns a grid of single pixels. Averaging would remove the noise."""
    size = (_SAMPLE_SIDE_PX, _SAMPLE_SIDE_PX)
    return cv2.resize(pixels[..., 1], size, interpolation=cv2.INTER_NEAREST).astype(np.int16)


def _differ_by_noise(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two samples differ by noise, which flickers everywhere. Motion changes patches."""
    side_px = _SAMPLE_SIDE_PX // _TILES
    tiles = np.sign(after - before).reshape(_TILES, side_px, _TILES, side_px)
    flicker = np.minimum((tiles > 0).mean((1, 3)), (tiles < 0).mean((1, 3)))
    return bool(np.mean(flicker >= _MIN_FLICKER) >= _MIN_NOISY_TILES)
