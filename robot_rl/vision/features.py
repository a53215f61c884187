"""Each frame passes the trunk once: live on the actor, or here when the cache lacks it."""

import contextlib
import functools
import io
import json
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from robot_rl.core.episode import Episode, Observation
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_atomically
from robot_rl.core.images import crop_and_resize, decompressed
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import for_task
from robot_rl.data.model_files import replacing_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.settings.schema.root import Settings, VisionSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.pretrained import load_backbone

Encode = Callable[[np.ndarray], np.ndarray]
_PCA_EPISODES, _PCA_FRAMES_EACH = 20, 4
_BACKBONE_STRIDE_PX = 8
_EXPONENT_BITS = 0x7C00  # All are set in an infinity or a NaN.


def stacked(images: Mapping[str, np.ndarray], cameras: Sequence[str]) -> np.ndarray:
    """The cameras' frames along a new axis just before height, in the task's order."""
    return np.stack([images[name] for name in cameras], axis=-4)


def as_cropped(episode: Episode, task: TaskSettings) -> dict[str, np.ndarray]:
    """Its frames under the task's crops, which may have changed since it was recorded."""
    images = dict(episode.images)
    for name in task.cameras:
        if (crop := task.crops.get(name)) == episode.crops.get(name):
            continue
        if name in episode.uncropped:
            whole = map(decompressed, episode.uncropped[name])
        elif episode.kind == "demo" and name not in episode.crops:  # The twin's whole frames.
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
    """Once for a run: its checkpoints depend on the result."""
    from robot_rl.vision.encoder import fit_encoder

    if not demos:
        raise InputError(f"{run.path} has no demonstrations. Run `robot-rl record`.")
    task, rng = settings.task, stream(settings.seed, "encoder")
    samples = []
    for index in rng.permutation(len(demos))[:_PCA_EPISODES]:
        frames = stacked(as_cropped(store.load(demos[index].id), task), task.cameras)
        samples += [*rng.choice(frames, _PCA_FRAMES_EACH), augmented(rng.choice(frames), rng)]
    pretrained, channels = load_backbone(settings.vision), settings.vision.channels
    encoder = fit_encoder(pretrained, np.concatenate(samples), channels)
    with replacing_models(run, run.encoder_file):
        save_state_dict(run.encoder_file, encoder)


def whole_backbone(vision: VisionSettings) -> Encode:
    """All four stages, on (..., H, W, 3) frames."""
    return backbone_maps(load_backbone(vision, stages=4))


def backbone_maps(pretrained: StateDict) -> Encode:
    from robot_rl.vision.custom_backbone import make_backbone

    trunk = make_backbone(pretrained)

    def encode(frames: np.ndarray) -> np.ndarray:
        maps = trunk(frames.reshape(-1, *frames.shape[-3:])).cpu().numpy()
        return maps.reshape(*frames.shape[:-3], *maps.shape[1:])

    return encode


class FeatureCache:
    """Features of stored episodes, of shape (T+1, cameras, height, width, channels)."""

    def __init__(self, run: RunDirectory, settings: Settings, store: EpisodeStore) -> None:
        self._settings, self.store = settings, store
        self.prior = EpisodeStore(run.prior_dir, for_task(settings))  # Those of earlier runs.
        self.encoder = load_state_dict(run.encoder_file)
        crops = zlib.crc32(json.dumps(settings.task.crops, sort_keys=True).encode())
        self.directory = run.cache_dir / f"{self.encoder.sha256()[:16]}-{crops:08x}"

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
        features = self._encode(frames)
        self._put(episode, features, copy)
        return features[: episode.steps + 1]

    def whole(self, episode: Episode) -> Episode:
        """As it is stored, with its images."""
        return (self.prior if episode.id in self.prior else self.store).load(episode.id)

    def copies(self, episode: Episode) -> list[np.ndarray]:
        return [
            self.get(episode, copy) for copy in range(1 + self._settings.vision.augmented_copies)
        ]

    def offer(self, episode: Episode, features: np.ndarray) -> None:
        """Those that an actor computed. If they will not do, they are made here when needed."""
        if self._fits(episode, features):
            self._put(episode, features)

    def _fits(self, episode: Episode, features: np.ndarray) -> bool:
        task, channels = self._settings.task, self._settings.vision.channels
        side = math.ceil(task.image_size_px / _BACKBONE_STRIDE_PX)
        answer = self.encoder.arrays.get("answer")  # Of a user's own trunk.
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
    def _encode(self) -> Encode:
        from robot_rl.vision.encoder import Encoder  # With a full cache, PyTorch never loads.

        return Encoder(load_backbone(self._settings.vision), self.encoder)


class LiveFeatures:
    """Features of the episode under way, shared by the policy and the classifier."""

    def __init__(self, encode: Encode, settings: Settings) -> None:
        self._encode, self._cameras = encode, settings.task.cameras
        self._whole_backbone = functools.cache(lambda: whole_backbone(settings.vision))
        self._latest: Observation | None = None
        self._features: list[np.ndarray] = []

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation is not self._latest:
            self._latest = observation
            self._features.append(self._encode(stacked(observation.images, self._cameras)))
        return self._features[-1]

    def maps(self, observation: Observation) -> np.ndarray:
        """The whole trunk's, which only a policy with learned pooling reads."""
        return self._whole_backbone()(stacked(observation.images, self._cameras))

    def take(self) -> np.ndarray:
        """All since the last call."""
        features, self._features, self._latest = self._features, [], None
        return np.array(features)
