"""`classifier`: trains on demonstrations and reviews, then relabels the online episodes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_checksummed_json
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict, by_direction, joined
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.mapping import classifier_frames, task_store
from robot_rl.data.labels import Review, load_reviews, save_scores
from robot_rl.data.model_files import replacing_models, restore_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.reward_classifiers.model import Classifier, episode_scores
from robot_rl.reward_classifiers.training import MIN_SUCCESSES, Labelled, train_classifier
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.reward import RewardSettings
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
            f"{successes}. Run `robot-rl record run={run.path}`."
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


def relabel(
    classifier: StateDict,
    episodes: Sequence[Episode],
    features: Callable[[Episode], np.ndarray],
    reward: RewardSettings,
) -> tuple[dict[str, np.ndarray], dict[str, int | None]]:
    """Returns two dicts by id: the probability after each step, and the changed success frames.

    A frame of None withdraws a success. That episode ended on the first frame that the old
    classifier passed, which a new one may narrowly miss. So it is withdrawn only if the last
    frame's probability is now below 0.5.
    """
    each = {direction: Classifier(own) for direction, own in by_direction(classifier).items()}
    probabilities = {}
    relabelled: dict[str, int | None] = {}
    for episode in episodes:
        own = each[episode.direction]
        logits = own.net.logits(features(episode))
        probabilities[episode.id] = expit(logits[1:])
        if episode.kind == "demo" or episode.judge == "operator" or episode.end == "fault":
            continue
        if reward.key or reward.custom or not reward.classifier:  # It does not decide alone.
            continue
        scores = episode_scores(logits, episode, own.condition, own.confirm_frames, reward)
        passing = np.flatnonzero(scores[1:] > own.threshold_logit) + 1
        if episode.end != "success" and len(passing):
            relabelled[episode.id] = int(passing[0])
        elif episode.end == "success" and episode_scores(logits, episode, own.condition, 1)[-1] < 0:
            relabelled[episode.id] = None
    return probabilities, relabelled
