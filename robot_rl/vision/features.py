"""A run's image features: its PCA, and the features of live and of stored frames."""

import functools
from collections.abc import Sequence

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.images import crop_and_resize, decompressed
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict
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
from robot_rl.vision.feature_files import FeatureFiles
from robot_rl.vision.live_features import LiveFeatures, stacked
from robot_rl.vision.pretrained import load_backbone

_PCA_EPISODES, _PCA_FRAMES_EACH = 20, 4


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
    if not demos:
        raise InputError(f"{run.path} has no demonstrations. Run `robot-rl record`.")
    encoder = pca_of_demos(settings, settings.task.cameras, store, demos)
    with replacing_models(run, run.encoder_file):
        save_state_dict(run.encoder_file, encoder)


def pca_of_demos(
    settings: AnySettings,
    cameras: Sequence[str],
    store: EpisodeStore,
    demos: Sequence[Episode | EpisodeSummary],
) -> StateDict:
    from robot_rl.vision.extractor import fit_pca

    task, rng = settings.task, stream(settings.seed, "encoder")
    samples = []
    for index in rng.permutation(len(demos))[:_PCA_EPISODES]:
        demo = store.load(demos[index].id)
        images = as_cropped(demo, task) if isinstance(task, TaskSettings) else demo.images
        frames = stacked(images, cameras)
        samples += [*rng.choice(frames, _PCA_FRAMES_EACH), augmented(rng.choice(frames), rng)]
    pretrained, channels = load_backbone(settings.vision), settings.vision.channels
    return fit_pca(pretrained, np.concatenate(samples), channels)


def run_features(run: RunDirectory, settings: AnySettings, cameras: Sequence[str]) -> LiveFeatures:
    """Live features through the run's own PCA."""
    if not cameras:
        return LiveFeatures(())
    whole = functools.partial(load_backbone, settings.vision, stages=4)
    return LiveFeatures(
        cameras, load_backbone(settings.vision), load_state_dict(run.encoder_file), whole
    )


class FeatureCache(FeatureFiles):
    """Features of a robot's stored episodes, under the task's present crops."""

    def __init__(self, run: RunDirectory, settings: Settings, store: EpisodeStore) -> None:
        self._task, self.store = settings.task, store
        self._copies = 1 + settings.vision.augmented_copies
        self.prior = EpisodeStore(run.prior_dir, for_task(settings))  # Those of earlier runs.
        super().__init__(run, settings, settings.task.cameras, settings.task.crops)

    def load(self, episode_id: str) -> Episode:
        return self.store.load_without_images(episode_id, self._task)

    def whole(self, episode: Episode) -> Episode:
        return (self.prior if episode.id in self.prior else self.store).load(episode.id)

    def copies(self, episode: Episode) -> list[np.ndarray]:
        return [self.get(episode, copy) for copy in range(self._copies)]

    def _images(self, whole: Episode) -> dict[str, np.ndarray]:
        return as_cropped(whole, self._task)
