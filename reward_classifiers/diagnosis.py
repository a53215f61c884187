"""Finds labels from which no classifier can be learned, and says what to record."""

from collections.abc import Mapping, Sequence

import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.reward_classifiers.calibration import Scored
from robot_rl.reward_classifiers.labelled import Labelled
from robot_rl.reward_classifiers.model import Classifier

_MIN_ORDERED = 0.8  # Chance is 0.5.


def require_both_classes(fit: Sequence[Labelled]) -> None:
    if all(item.labels.all() for item in fit):
        raise InputError(
            "every labelled frame shows success, so the classifier has nothing to tell it from. "
            "Record demonstrations that begin before the task is done, and some near misses."
        )


def require_visible_success(classifier: Classifier, folds: Mapping[Labelled, int]) -> None:
    """In held-out successes, frames of success must mostly score above the other frames."""
    ordered = []
    for item, member in folds.items():
        if item.labels.any() and not item.labels.all():
            logits = classifier.member_logits(item.copies[0], item.episode.tool_poses)[:, member]
            ordered.append(np.greater.outer(logits[item.labels], logits[~item.labels]).mean())
    if ordered and np.mean(ordered) < _MIN_ORDERED:
        raise InputError(
            "the cameras do not show success: in held-out episodes, the classifier cannot tell the "
            "end from the frames before it. Look at the last frames in Review. Widen task.crops, "
            "or aim a camera at what changes and record the demonstrations again."
        )


def require_some_reward(held_out: Sequence[Scored], threshold: float) -> None:
    if not any(each.labels.any() and each.decisive > threshold for each in held_out):
        raise InputError(
            "the classifier accepts none of the held-out successes, so training would earn no "
            "reward. Check classifier.condition and task.reward, and in Review that no success is "
            "labelled a failure. Otherwise record more episodes."
        )


def disputed(held_out: Mapping[Labelled, Scored]) -> list[str]:
    """The ids of the episodes whose label contradicts what all the other labels teach."""
    return [
        item.episode.id
        for item, scored in held_out.items()
        if (scored.decisive > 0) != item.labels.any()
    ]


def warnings(recording: Sequence[Labelled], disputed_numbers: Sequence[int]) -> list[str]:
    found = []
    if all(item.labels.any() for item in recording):
        found.append(
            "Every episode is a success, so the classifier may reward the tool's pose alone. "
            "Record near misses, which show the final pose without the success: see "
            "record.near_misses_per_success."
        )
    if disputed_numbers:
        found.append(
            "These episodes look like others that have the opposite label: "
            f"{', '.join(map(str, sorted(disputed_numbers)))}. Check in Review whether the labels "
            "contradict each other. If they are right, record more episodes like these, with a "
            "camera that shows the difference."
        )
    return found
