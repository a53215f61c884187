"""After `record`: how well cloning predicts held-out demonstrations. The run is not changed."""

import functools
from dataclasses import replace

import numpy as np

from robot_rl.core.episode import Direction, Episode
from robot_rl.core.seeds import stream
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_labels
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.held_out import HeldOutScore
from robot_rl.learner.robot_trainers import base_policy
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.extractor import FeatureExtractor
from robot_rl.vision.features import as_cropped, pca_of_demos
from robot_rl.vision.live_features import stacked
from robot_rl.vision.pretrained import load_backbone

_MAX_DEMOS = 30  # The latest, in each direction. It bounds the wait.


def check_demos(run: RunDirectory, settings: Settings) -> dict[Direction, HeldOutScore]:
    """It uses a PCA of its own, so that the run's vision settings can still be changed."""
    settings = replace(settings, vision=replace(settings.vision, augmented_copies=0))
    store, labels, task = EpisodeStore(run.episodes_dir), load_labels(run), settings.task
    recorded = [e for e in store.without_images(task) if e.kind == "demo" and not e.is_imported]
    demos = [e for e in map(labels.for_learning, recorded) if e and e.end == "success"]
    source, scores = _Features(settings, store, demos), {}
    for direction in task.directions:
        own = [demo for demo in demos if demo.direction == direction][-_MAX_DEMOS:]
        policy = base_policy(settings, source, (), {})
        policy.fit_without_held_out(own, stream(settings.seed, "base policy"))
        assert policy.score
        scores[direction] = policy.score
    return scores


class _Features:
    """An `EpisodeSource` that keeps the features in memory."""

    def __init__(self, settings: Settings, store: EpisodeStore, demos: list[Episode]) -> None:
        self._task, self.load = settings.task, store.load
        pca = pca_of_demos(settings, settings.task.cameras, store, demos)
        self._extract = FeatureExtractor(load_backbone(settings.vision), pca)
        self._of = functools.cache(self._computed)

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        return self._of(episode.id)[: episode.steps + 1]

    def _computed(self, episode_id: str) -> np.ndarray:
        images = as_cropped(self.load(episode_id), self._task)
        return self._extract(stacked(images, self._task.cameras))
