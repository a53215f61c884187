"""The feature cache. Each frame passes the backbone once: on the actor, or else here."""

import contextlib
import functools
import io
import json
import math
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_atomically
from robot_rl.core.images import crop_and_resize, decompressed
from robot_rl.core.seeds import stream
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import for_task
from robot_rl.data.model_files import replacing_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.live_features import LiveFeatures, stacked
from robot_rl.vision.pretrained import load_backbone

_PCA_EPISODES, _PCA_FRAMES_EACH = 20, 4
_BACKBONE_STRIDE_PX = 8
_EXPONENT_BITS = 0x7C00  # All are set in an infinity or a NaN.


def as_cropped(episode: Episode, task: TaskSettings) -> dict[str, np.ndarray]:
    """The episode's frames under the task's crops, which may have changed since it was recorded."""
    images = dict(episode.images)
    for name in task.cameras:
        if (crop := task.crops.get(name)) == episode.crops.get(name):
            continue
        if name in episode.uncropped:
            whole = map(decompressed, episode.uncropped[name])
        elif episode.kind == "demo" and name not in episode.crops:  # The simulator's whole frames.
            whole = iter(episode.images[name])  # type: ignore[assignment]
        else:
            raise InputError(f"episode {episode.id} was stored with another task.crops.{name}.")
        images[name] = np.stack([crop_and_resize(each, crop, task.image_size_px) for each in whole])
    return images


def fit_features(
    run: RunDirectory,
    settings: Settings,
    store: EpisodeStore,
    demos: Sequence[Episode | EpisodeSummary],
) -> None:
    """Fits the run's PCA. This is done only once, since its checkpoints depend on the result."""
    from robot_rl.vision.extractor import fit_pca

    if not demos:
        raise InputError(f"{run.path} has no demonstrations. Run `robot-rl record`.")
    task, rng = settings.task, stream(settings.seed, "encoder")
    samples = []
    for index in rng.permutation(len(demos))[:_PCA_EPISODES]:
        frames = stacked(as_cropped(store.load(demos[index].id), task), task.cameras)
        samples += [*rng.choice(frames, _PCA_FRAMES_EACH), augmented(rng.choice(frames), rng)]
    pretrained, channels = load_backbone(settings.vision), settings.vision.channels
    encoder = fit_pca(pretrained, np.concatenate(samples), channels)
    with replacing_models(run, run.encoder_file):
        save_state_dict(run.encoder_file, encoder)


def run_features(run: RunDirectory, settings: AnySettings, cameras: Sequence[str]) -> LiveFeatures:
    """Live features through the run's own PCA."""
    if not cameras:
        return LiveFeatures(())
    whole = functools.partial(load_backbone, settings.vision, stages=4)
    return LiveFeatures(
        cameras, load_backbone(settings.vision), load_state_dict(run.encoder_file), whole
    )


class FeatureCache:
    """Features of stored episodes, of shape (T+1, cameras, height, width, channels)."""

    def __init__(self, run: RunDirectory, settings: Settings, store: EpisodeStore) -> None:
        self._settings, self.store = settings, store
        self.prior = EpisodeStore(run.prior_dir, for_task(settings))  # Those of earlier runs.
        self.encoder = load_state_dict(run.encoder_file)
        crops = zlib.crc32(json.dumps(settings.task.crops, sort_keys=True).encode())
        self.directory = run.cache_dir / f"{self.encoder.sha256()[:16]}-{crops:08x}"

    def load(self, episode_id: str) -> Episode:
        return self.store.load_without_images(episode_id, self._settings.task)

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        """Copy 0 is plain; the others are augmented. The episode may have been cut short."""
        with contextlib.suppress(Exception):  # A damaged header fails in many ways.
            features = np.load(self._path(episode, copy))[: episode.steps + 1]
            if self._fits(episode, features):
                return features
        whole, task = self.whole(episode), self._settings.task
        frames = stacked(as_cropped(whole, task), task.cameras)
        if copy:  # Seeded by content, so that a rebuilt cache equals the lost one.
            rng = np.random.default_rng([zlib.crc32(whole.actions.tobytes()), copy])
            frames = augmented(frames, rng)
        features = self._extract(frames)
        self._put(episode, features, copy)
        return features[: episode.steps + 1]

    def whole(self, episode: Episode) -> Episode:
        """The episode as it is stored, with its images."""
        return (self.prior if episode.id in self.prior else self.store).load(episode.id)

    def copies(self, episode: Episode) -> list[np.ndarray]:
        return [
            self.get(episode, copy) for copy in range(1 + self._settings.vision.augmented_copies)
        ]

    def offer(self, episode: Episode, features: np.ndarray) -> None:
        """Keeps features that an actor computed. Unusable ones are computed anew when needed."""
        if self._fits(episode, features):
            self._put(episode, features)

    def _fits(self, episode: Episode, features: np.ndarray) -> bool:
        task, channels = self._settings.task, self._settings.vision.channels
        side = math.ceil(task.image_size_px / _BACKBONE_STRIDE_PX)
        answer = self.encoder.arrays.get("answer")  # Of a user's own backbone.
        cells = (side, side) if answer is None else answer.shape[1:3]
        shape = (episode.steps + 1, len(task.cameras), *cells, channels)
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
