"""Trains the classifier's ensemble by cross-validation, calibrates it, and tests it.

Each member leaves out other episodes. Its scores on those set the threshold, decide whether the
tool's position is read, and show whether a retrained classifier is better.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from robot_rl.core.state_dict import StateDict
from robot_rl.reward_classifiers import diagnosis
from robot_rl.reward_classifiers.calibration import (
    Scored,
    brier_score,
    calibrated_threshold,
    count_errors,
    episode_scores,
)
from robot_rl.reward_classifiers.fitting import fit_head
from robot_rl.reward_classifiers.labelled import Labelled
from robot_rl.reward_classifiers.model import MEMBERS, Classifier, as_arrays, positions_m
from robot_rl.settings.schema.reward import Criterion
from robot_rl.settings.schema.root import ClassifierSettings

MIN_SUCCESSES = 3  # One each to fit, calibrate and test.
_TEST_FRACTION = 0.1  # As many again are never left out, so that each member has both classes.
_MIN_SPREAD_M = 0.001
_POSE_GAIN = 0.005  # In Brier score. Without a clear gain, only the cameras are trusted.


class Split(NamedTuple):
    fit: list[Labelled]
    calibration: dict[Labelled, int]  # With the member that leaves it out.
    test: list[Labelled]


def train_classifier(
    recording: Sequence[Labelled],
    settings: ClassifierSettings,
    rng: np.random.Generator,
    on_update: Callable[[], None] = lambda: None,
    criterion: Criterion | None = None,
) -> tuple[StateDict, dict[str, Any]]:
    """Returns the classifier, and a report on episodes unseen in fitting and calibration."""
    fit, folds, test = parts = split(recording, rng)
    diagnosis.require_both_classes(fit)
    model = _fitted(fit, folds, settings, rng, on_update)
    by_vision, with_pose = (
        _cross_validated(_with(model, reads_pose=reads), folds, criterion)
        for reads in (False, True)
    )
    diagnosis.require_visible_success(Classifier(model), folds)
    # Imported positions may be in another frame.
    reads_pose = not any(item.episode.is_imported for item in recording) and (
        brier_score([*with_pose.values()]) < brier_score([*by_vision.values()]) - _POSE_GAIN
    )
    held_out = with_pose if reads_pose else by_vision
    # A confirmed success ended as soon as it passed the old threshold, so it would lower the new.
    whole = [held_out[item] for item in folds if not (item.is_verdict and item.labels.any())]
    threshold = calibrated_threshold(whole)
    diagnosis.require_some_reward(whole, threshold)
    model = _with(model, reads_pose=reads_pose, threshold_logit=threshold)
    classifier = Classifier(model)
    errors = count_errors([_scored(classifier, item, criterion) for item in test], threshold)
    return model, {
        "threshold": float(expit(threshold)),
        "confirm_frames": settings.confirm_frames,
        "reads_pose": reads_pose,
        "test": errors,
        "cross_validation": count_errors(whole, threshold),
        "false_successes_per_episode": errors["false_successes"] / errors["episodes"],
        "disputed": diagnosis.disputed(held_out),
        "split": {name: [i.episode.id for i in part] for name, part in parts._asdict().items()},
    }


def error_on_verdicts(model: StateDict, recording: Sequence[Labelled]) -> float:
    """The Brier score, with each verdict scored by the member that has not learned from it."""
    return brier_score([*_cross_validated(model, _verdict_folds(recording), None).values()])


def split(recording: Sequence[Labelled], rng: np.random.Generator) -> Split:
    """Splits by episode, since nearby frames are near copies."""
    fit, folds, test = parts = Split([item for item in recording if item.is_loose_frames], {}, [])
    demos = [item for item in recording if not (item.is_loose_frames or item.is_verdict)]
    for outcome in (True, False):
        group = [item for item in demos if item.labels.any() == outcome]
        group = [group[index] for index in rng.permutation(len(group))]
        group.sort(key=lambda item: item.is_relabelled)  # A correction is there to be learned.
        if len(group) < MIN_SUCCESSES:
            fit += group
            continue
        count = max(1, round(_TEST_FRACTION * len(group)))
        test += group[:count]
        fit += group[count : 2 * count]
        folds |= {item: index % MEMBERS for index, item in enumerate(group[2 * count :])}
    folds |= _verdict_folds(recording)
    return parts


def _verdict_folds(recording: Sequence[Labelled]) -> dict[Labelled, int]:
    """By content, so that the same member leaves a verdict out in every retraining."""
    return {item: item.checksum % MEMBERS for item in recording if item.is_verdict}


def _fitted(
    fit: Sequence[Labelled],
    folds: dict[Labelled, int],
    settings: ClassifierSettings,
    rng: np.random.Generator,
    on_update: Callable[[], None],
) -> StateDict:
    ends_m = np.vstack([positions_m(i.episode.tool_poses)[i.labels] for i in [*fit, *folds]])
    successes = {"mean_m": ends_m.mean(axis=0), "spread_m": ends_m.std(axis=0) + _MIN_SPREAD_M}
    heads = []
    for member in range(MEMBERS):
        own = [*fit, *(item for item, fold in folds.items() if fold != member)]
        heads.append(fit_head(own, successes, settings.updates, rng, on_update))
    metadata = {
        "cameras": fit[0].copies[0].shape[1],
        "threshold_logit": 0.0,
        "confirm_frames": settings.confirm_frames,
        "condition": dataclasses.asdict(settings.condition) if settings.condition else None,
    }
    return StateDict(as_arrays(heads, successes), metadata)


def _with(model: StateDict, **metadata: Any) -> StateDict:
    return StateDict(model.arrays, model.metadata | metadata)


def _cross_validated(
    model: StateDict, folds: dict[Labelled, int], criterion: Criterion | None
) -> dict[Labelled, Scored]:
    classifier = Classifier(model)
    return {item: _scored(classifier, item, criterion, member) for item, member in folds.items()}


def _scored(
    classifier: Classifier, item: Labelled, criterion: Criterion | None, member: int | None = None
) -> Scored:
    logits = classifier.member_logits(item.copies[0], item.episode.tool_poses)
    logits = logits.mean(axis=1) if member is None else logits[:, member]
    in_a_row = 1 if item.is_verdict else classifier.confirm_frames  # A verdict is of one frame.
    scores = episode_scores(logits, item.episode, classifier.condition, in_a_row, criterion)
    return Scored(scores, item.labels)
