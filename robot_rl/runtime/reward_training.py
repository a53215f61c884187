"""`classifier`: encodes the recording, and trains the reward classifier on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_json
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle, save_bundle
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.reward_classifiers.training import MIN_SUCCESSES, Labelled, train_classifier
from robot_rl.runtime.features import FeatureCache, stacked
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.runtime.seeds import stream
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.encoder import fit_encoder
from robot_rl.vision.pretrained import load_pretrained, require_same_trunk

_PCA_EPISODES, _PCA_FRAMES_EACH = 20, 4


def train_reward(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    pretrained = load_pretrained(settings.vision.weights)
    with run.writing():
        store = EpisodeStore(run.episodes_dir)
        demos = [episode for episode in store.without_images() if episode.kind == "demo"]
        labels = [store.load_labels(episode) for episode in demos]
        if (successes := sum(frames.any() for frames in labels)) < MIN_SUCCESSES:
            raise InputError(
                f"the classifier needs at least {MIN_SUCCESSES} successful demonstrations, to hold "
                f"some out, and {run.path} has {successes}. Run `robot-rl record run={run.path}`."
            )
        if run.encoder_file.exists():  # It is fitted once: checkpoints depend on it.
            require_same_trunk(pretrained, load_bundle(run.encoder_file))
        else:
            frames = _sample_frames(store, demos, settings)
            save_bundle(run.encoder_file, fit_encoder(pretrained, frames, settings.vision.channels))
        cache = FeatureCache(run, settings, store)
        recording = []
        with Progress("encode", len(demos)) as progress:
            for episode, success in zip(demos, labels, strict=True):
                recording.append(Labelled(episode, success, cache.copies(episode)))
                progress.update(len(recording), f"{len(recording)}/{len(demos)} episodes")
        with Progress("classifier", settings.classifier.updates) as progress:
            rng = stream(settings.seed, "classifier")
            model, report = train_classifier(recording, settings.classifier, rng, progress.update)
        run.remember(settings)
        save_bundle(run.classifier_file, model)
        write_json(run.classifier_report_file, report)
    return report


def _sample_frames(store: EpisodeStore, demos: Sequence[Episode], settings: Settings) -> np.ndarray:
    rng = stream(settings.seed, "encoder")
    samples = []
    for index in rng.permutation(len(demos))[:_PCA_EPISODES]:
        frames = stacked(store.load(demos[index].id).images, settings.task.cameras)
        samples += [*rng.choice(frames, _PCA_FRAMES_EACH), augmented(rng.choice(frames), rng)]
    return np.concatenate(samples)
