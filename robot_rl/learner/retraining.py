"""Keeps the reward up to date with the operator's verdicts, between two episodes' updates."""

import contextlib
from collections.abc import Collection

from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import read_json
from robot_rl.core.log import log
from robot_rl.core.state_dict import StateDict
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels, Review
from robot_rl.data.metrics import reward_fired
from robot_rl.data.run_directory import RunDirectory
from robot_rl.reward_classifiers.confirmed import confirmed_successes
from robot_rl.reward_classifiers.labelled import labelled_frames
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache

_MIN_NEW = 3  # Verdicts between two retrainings, of which one contradicts the classifier,
_MAX_NEW = 10  # or this many that all agree with it.


class Retrainer:
    def __init__(self, run: RunDirectory, settings: Settings, cache: FeatureCache) -> None:
        self._run, self._settings, self._cache = run, settings, cache
        self.confirmed = StateDict({}, {})
        self._reviews: dict[str, Review] | None = None  # Those that `confirmed` was made with.
        self._tried: dict[str, str | None] = {}  # The verdicts of the last retraining, by id.
        self._warnings: set[str] = set()
        with contextlib.suppress(Damaged):
            self._tried = read_json(run.classifier_report_file, FORMAT_VERSION).get("verdicts", {})

    def follow(self, episodes: Collection[EpisodeSummary], labels: Labels) -> None:
        """Takes in new verdicts on `episodes`. It may replace the classifier's files."""
        found = (each.id for each in episodes if each.kind == "demo" or each.id in labels.reviews)
        reviews = {name: labels.review(name) for name in found}
        if reviews == self._reviews or not self._settings.task.reward.classifier:
            return
        self._reviews, cache = reviews, self._cache
        try:
            reviewed = map(cache.load, reviews)
            labelled = labelled_frames(reviewed, cache.store, reviews, self._settings.record)
            self.confirmed = confirmed_successes(labelled, cache.get)
            if self._is_due([each for each in episodes if each.kind == "online"], labels):
                self._retrain(episodes, reviews)
        except InputError as error:  # Such as a `classifier` command that is under way.
            if isinstance(error, Damaged) and error.path in [*cache.store.paths.values()]:
                raise
            log(f"The classifier stays as it is: {error}")

    def _is_due(self, online: Collection[EpisodeSummary], labels: Labels) -> bool:
        contradicts = []
        for episode in online:
            review = labels.review(episode.id)
            if (
                review.verdict
                and not review.dropped
                and self._tried.get(episode.id) != review.verdict
            ):
                contradicts.append(reward_fired(episode) != (review.verdict == "success"))
        is_due = len(contradicts) >= (_MIN_NEW if any(contradicts) else _MAX_NEW)
        return is_due and self._settings.verdicts.retrain

    def _retrain(self, episodes: Collection[EpisodeSummary], reviews: dict[str, Review]) -> None:
        from robot_rl.reward_classifiers.pipeline import retrain_if_better  # It loads PyTorch.

        self._tried = {name: review.verdict for name, review in reviews.items()}
        loaded = [self._cache.load(each.id) for each in episodes]
        is_better, warnings = retrain_if_better(
            self._run, self._settings, self._cache, loaded, reviews
        )
        log(
            "The classifier is retrained, and does better on held-out verdicts."
            if is_better
            else "A retrained classifier did no better on held-out verdicts, and is not used."
        )
        for warning in [each for each in warnings if each not in self._warnings]:
            self._warnings.add(warning)
            log(warning)
