"""Each frame passes the trunk once: live on the actor, or here when the cache lacks it."""

import functools
import io
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from robot_rl.core.episode import Episode, Observation
from robot_rl.core.files import write_atomically
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.pretrained import load_pretrained

Encode = Callable[[np.ndarray], np.ndarray]


def stacked(images: Mapping[str, np.ndarray], cameras: Sequence[str]) -> np.ndarray:
    """The cameras' frames along a new axis just before height, in the task's order."""
    return np.stack([images[name] for name in cameras], axis=-4)


class FeatureCache:
    """Features of stored episodes, of shape (T+1, cameras, height, width, channels)."""

    def __init__(self, run: RunDirectory, settings: Settings, store: EpisodeStore) -> None:
        self._settings, self._store = settings, store
        self.encoder = load_bundle(run.encoder_file)
        self._directory = run.cache_dir / self.encoder.sha256()[:16]

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        """Copy 0 is of the frames as they were recorded; the others are augmented."""
        try:
            return np.load(self._directory / f"{episode.id}-{copy}.npy")
        except (OSError, ValueError, EOFError):
            frames = stacked(self._store.load(episode.id).images, self._settings.task.cameras)
        if copy:  # Seeded by content, so that a rebuilt cache equals the lost one.
            rng = np.random.default_rng([zlib.crc32(episode.actions.tobytes()), copy])
            frames = augmented(frames, rng)
        features = self._encode(frames)
        self.put(episode, features, copy)
        return features

    def copies(self, episode: Episode) -> list[np.ndarray]:
        return [
            self.get(episode, copy) for copy in range(1 + self._settings.vision.augmented_copies)
        ]

    def put(self, episode: Episode, features: np.ndarray, copy: int = 0) -> None:
        content = io.BytesIO()
        np.save(content, features)
        write_atomically(self._directory / f"{episode.id}-{copy}.npy", content.getvalue())

    @functools.cached_property
    def _encode(self) -> Encode:
        from robot_rl.vision.encoder import Encoder  # With a full cache, PyTorch never loads.

        return Encoder(load_pretrained(self._settings.vision.weights), self.encoder)


class LiveFeatures:
    """Features of the episode under way, shared by the policy and the classifier."""

    def __init__(self, encode: Encode, cameras: Sequence[str]) -> None:
        self._encode, self._cameras = encode, cameras
        self._latest: Observation | None = None
        self._features: list[np.ndarray] = []

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation is not self._latest:
            self._latest = observation
            self._features.append(self._encode(stacked(observation.images, self._cameras)))
        return self._features[-1]

    def take(self) -> np.ndarray:
        """All since the last call."""
        features, self._features, self._latest = self._features, [], None
        return np.array(features)
