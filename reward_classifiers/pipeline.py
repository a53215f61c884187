"""`classifier`: trains on demonstrations and reviews, then relabels the online episodes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError, argument
from robot_rl.core.files import write_checksummed_json
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import joined
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import classifier_frames, task_store
from robot_rl.data.labels import Review, load_reviews, save_scores
from robot_rl.data.model_files import replacing_models, restore_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.reward_classifiers.relabel import relabel
from robot_rl.reward_classifiers.training import MIN_SUCCESSES, Labelled, train_classifier
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache, fit_features
from robot_rl.vision.pretrained import load_backbone, require_same_backbone


def train_reward(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    """Trains and stores the classifier. It can run beside `train` unless it changes a setting."""
    pretrained, is_changed = load_backbone(settings.vision), not run.remembers(settings)
    task = settings.task
    with (
        run.writing() if is_changed else contextlib.nullcontext(),
        run.writing(run.classifier_file.parent),
    ):
        if run.has_checkpoints() or run.has_had(run.encoder_file):  # Otherwise it is fitted below.
            restore_models(run, run.encoder_file)
        store, reviews = task_store(run, settings), load_reviews(run)
        episodes = store.without_images(task)
        labelled = [
            (episode, labels, frames)
            for episode, labels in _labelled(episodes, store, reviews, settings.record.hold_frames)
            if (frames := classifier_frames(episode, labels, settings.record)) is not None
        ]
        demos = [episode for episode, *_ in labelled if episode.kind == "demo"]
        _require_successes(run, settings, labelled, any(e.is_imported for e in episodes))
        if run.encoder_file.exists():
            require_same_backbone(pretrained, load_state_dict(run.encoder_file))
        else:
            run.classifier_file.unlink(missing_ok=True)  # It needed the lost encoder.
            fit_features(run, settings, store, demos)
        cache = FeatureCache(run, settings, store)
        recording = []
        with Progress("encode", len(labelled)) as progress:
            for episode, success, frames in labelled:
                copies = [features[frames] for features in cache.copies(episode)]
                recording.append(Labelled(episode.at(frames), success[frames], copies))
                progress.update(len(recording), f"{len(recording)}/{len(labelled)} episodes")
        models, reports, rng = {}, {}, stream(settings.seed, "classifier")
        for direction in task.directions:
            own = [item for item in recording if item.episode.direction == direction]
            with Progress("classifier", settings.classifier.updates) as progress:
                models[direction], reports[direction] = train_classifier(
                    own, settings.classifier, rng, progress.update, task.reward
                )
        model, report = joined(models), reports.pop("forward")
        report |= {str(direction): other for direction, other in reports.items()}
        scores = relabel(model, episodes, cache.get, task.reward)
        if is_changed:
            run.remember(settings)
        with replacing_models(
            run, run.scores_file, run.classifier_file, run.classifier_report_file
        ):
            save_scores(run, *scores)
            save_state_dict(run.classifier_file, model)
            write_checksummed_json(run.classifier_report_file, report, FORMAT_VERSION)
    return report


def _require_successes(
    run: RunDirectory, settings: Settings, labelled: Sequence[tuple], has_imports: bool
) -> None:
    task = settings.task
    demos = [e for e, labels, _ in labelled if e.kind == "demo" and labels.any()]
    shown = [e.direction for e in demos if not (e.origin and e.origin.labelled)]
    if (successes := min(map(shown.count, task.directions))) < MIN_SUCCESSES:
        raise InputError(
            f"the classifier needs at least {MIN_SUCCESSES} successful demonstrations"
            f"{' each way' if task.backward else ''}, to hold some out, and {run.path} has "
            f"{successes}. Run `robot-rl record {argument('run', run.path)}`."
            + " An imported one counts only if it has a frame of success."
            * has_imports
        )


def _labelled(
    episodes: Sequence[Episode], store: EpisodeStore, reviews: dict[str, Review], hold_frames: int
) -> Iterator[tuple[Episode, np.ndarray]]:
    """Yields each episode that has labels, and for each frame whether it shows success."""
    for episode in episodes:
        review = reviews.get(episode.id, Review())
        if review.dropped:
            continue
        if review.success_frame:  # The label says nothing about frames long after it.
            first = min(review.success_frame, episode.steps)
            episode = episode.until(first + hold_frames - 1)
            yield episode, np.arange(episode.steps + 1) >= first
        elif review.verdict:
            yield episode, np.zeros(episode.steps + 1, bool)
        elif episode.kind == "demo":
            yield episode, store.load_labels(episode)
