"""The reward that `task.reward` describes: the classifier, and all of its other conditions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Direction, Observation
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict, by_direction
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.settings import plugins
from robot_rl.settings.schema.reward import RewardSettings


class ClassifierReward:
    """The trained classifier, behind the `Reward` protocol."""

    def __init__(
        self, classifier: StateDict, features: Callable[[Observation], np.ndarray]
    ) -> None:
        self._features = features
        self._state_dict: StateDict | None = None
        self._direction: Direction = "forward"
        self.use(classifier)
        self.begin_episode()

    def use(self, classifier: StateDict) -> bool:
        """Switches to a classifier, between episodes. Returns whether it is a different one."""
        if classifier is self._state_dict:  # As after most episodes. It saves the hashing.
            return False
        old, self._state_dict = self._state_dict, classifier
        if old and (old.metadata, old.sha256()) == (classifier.metadata, classifier.sha256()):
            return False
        self._classifiers = {way: Classifier(own) for way, own in by_direction(classifier).items()}
        return True

    def begin_episode(self) -> None:
        self._frames_in_a_row = 0
        self.probabilities: list[float] = []  # One a step.

    def succeeded(self, observation: Observation) -> bool:
        logit, passes = self._classify(observation)
        self.probabilities.append(float(expit(logit)))
        self._frames_in_a_row = self._frames_in_a_row + 1 if passes else 0
        return self._frames_in_a_row >= self._classifiers[self._direction].confirm_frames

    def shows_success(self, observation: Observation) -> bool:
        return self._classify(observation)[1]

    def status(self) -> dict[str, float | None]:
        """The latest probability and the threshold, for the console."""
        probability = self.probabilities[-1] if self.probabilities else None
        threshold = float(expit(self._classifiers[self._direction].threshold_logit))
        return {"probability": probability, "threshold": threshold}

    def _classify(self, observation: Observation) -> tuple[float, bool]:
        self._direction = observation.direction
        own = self._classifiers[self._direction]
        logit = own.net.logits(self._features(observation)[None])[0]
        is_allowed = own.condition is None or own.condition.holds(observation)
        return logit, bool(logit > own.threshold_logit and is_allowed)


class TaskReward:
    def __init__(
        self,
        settings: RewardSettings,
        classifier: ClassifierReward | None,
        key_is_down: Callable[[], bool] = lambda: True,
    ) -> None:
        """The operator's key press goes through the episode labeller, which reads `awaits_key`."""
        self._settings, self.classifier, self._key_is_down = settings, classifier, key_is_down
        self.awaits_key = False  # Whether every condition but the key press holds.
        custom = settings.custom
        self._custom = (
            plugins.build(custom, "task.reward.custom", plugins.REWARD) if custom else None
        )
        self._is_first_step = True

    def begin_episode(self) -> None:
        self.awaits_key = False
        for check in (self.classifier, self._custom):
            getattr(check, "begin_episode", lambda: None)()

    def succeeded(self, observation: Observation) -> bool:
        is_seen = self.classifier is None or self.classifier.succeeded(observation)
        agrees = self._custom is None or plugins.true_or_false(
            self._custom.succeeded(observation), "task.reward.custom"
        )
        self.awaits_key = is_seen and agrees and self._settings.holds(observation)
        was_first, self._is_first_step = self._is_first_step, False
        if was_first and self.awaits_key and not (self.classifier or self._settings.key):
            raise InputError(
                "task.reward holds at the very first step, so it cannot tell success from the "
                "start. Check its bounds and their units, and that the reset undoes a success."
            )
        return self.awaits_key and (not self._settings.key or self._key_is_down())

    def shows_success(self, observation: Observation) -> bool | None:
        if self.classifier is None:
            return None
        return self.classifier.shows_success(observation) and self._settings.holds(observation)

    def status(self) -> dict[str, Any]:
        """The classifier's status, for the console."""
        return self.classifier.status() if self.classifier else {}
