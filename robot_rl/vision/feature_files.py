"""The feature cache's files. Each frame passes the backbone once: when it is seen, or else here."""

import abc
import contextlib
import functools
import io
import json
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from robot_rl.core.episode import Crop, Episode
from robot_rl.core.files import write_atomically
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.live_features import stacked
from robot_rl.vision.pretrained import load_backbone

_BACKBONE_STRIDE_PX = 8
_EXPONENT_BITS = 0x7C00  # All are set in an infinity or a NaN.


class FeatureFiles(abc.ABC):
    """Features of stored episodes, of shape (T+1, cameras, height, width, channels)."""

    def __init__(
        self,
        run: RunDirectory,
        settings: AnySettings,
        cameras: Sequence[str],
        crops: Mapping[str, Crop],
    ) -> None:
        self._settings, self._cameras = settings, cameras
        self.encoder = load_state_dict(run.encoder_file)
        checksum = zlib.crc32(json.dumps(crops, sort_keys=True).encode())
        self.directory = run.cache_dir / f"{self.encoder.sha256()[:16]}-{checksum:08x}"

    @abc.abstractmethod
    def whole(self, episode: Episode) -> Episode:
        """The episode as it is stored, with its images."""

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        """Copy 0 is plain; the others are augmented. The episode may have been cut short."""
        with contextlib.suppress(Exception):  # A damaged header fails in many ways.
            features = np.load(self._path(episode, copy))[: episode.steps + 1]
            if self._fits(episode, features):
                return features
        whole = self.whole(episode)
        frames = stacked(self._images(whole), self._cameras)
        if copy:  # Seeded by content, so that a rebuilt cache equals the lost one.
            rng = np.random.default_rng([zlib.crc32(whole.actions.tobytes()), copy])
            frames = augmented(frames, rng)
        features = self._extract(frames)
        self._put(episode, features, copy)
        return features[: episode.steps + 1]

    def offer(self, episode: Episode, features: np.ndarray) -> None:
        """Keeps features that a policy computed. Unusable ones are computed anew when needed."""
        if self._fits(episode, features):
            self._put(episode, features)

    def _images(self, whole: Episode) -> dict[str, np.ndarray]:
        return whole.images

    def _fits(self, episode: Episode, features: np.ndarray) -> bool:
        side = math.ceil(self._settings.task.image_size_px / _BACKBONE_STRIDE_PX)
        answer = self.encoder.arrays.get("answer")  # Of a user's own backbone.
        cells = (side, side) if answer is None else answer.shape[1:3]
        shape = (episode.steps + 1, len(self._cameras), *cells, self._settings.vision.channels)
        if (features.shape, features.dtype) != (shape, np.float16):
            return False
        # numpy.isfinite is slow on half floats.
        return bool((features.view(np.uint16) & _EXPONENT_BITS).max() < _EXPONENT_BITS)

    def _put(self, episode: Episode, features: np.ndarray, copy: int = 0) -> None:
        content = io.BytesIO()
        np.save(content, features)
        write_atomically(self._path(episode, copy), content.getvalue())

    def _path(self, episode: Episode, copy: int) -> Path:
        cameras = json.dumps(self._settings.imported.cameras, sort_keys=True).encode()
        mapped = f"-{zlib.crc32(cameras):08x}" if episode.is_imported else ""
        return self.directory / f"{episode.id}{mapped}-{copy}.npy"

    @functools.cached_property
    def _extract(self) -> Callable[[np.ndarray], np.ndarray]:
        from robot_rl.vision.extractor import FeatureExtractor  # A full cache needs no PyTorch.

        return FeatureExtractor(load_backbone(self._settings.vision), self.encoder)
