"""The trained classifier, behind the `Reward` protocol."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Direction, Observation
from robot_rl.core.state_dict import StateDict, by_direction
from robot_rl.reward_classifiers.model import Classifier


class ClassifierReward:
    def __init__(
        self, classifier: StateDict, features: Callable[[Observation], np.ndarray]
    ) -> None:
        self._features = features
        self._state_dict: StateDict | None = None
        self._direction: Direction = "forward"
        self.use(classifier)
        self.begin_episode()

    def use(self, classifier: StateDict) -> bool:
        """Between episodes. Returns whether it differs from the one in use."""
        old, self._state_dict, metadata = self._state_dict, classifier, classifier.metadata
        if old and (
            old is classifier or (old.metadata, old.sha256()) == (metadata, classifier.sha256())
        ):
            return False
        self._each = {way: Classifier(own) for way, own in by_direction(classifier).items()}
        return True

    def begin_episode(self) -> None:
        self._frames_in_a_row = 0
        self.probabilities: list[float] = []  # One a step.

    def succeeded(self, observation: Observation) -> bool:
        logit, passes = self._judge(observation)
        self.probabilities.append(float(expit(logit)))
        self._frames_in_a_row = self._frames_in_a_row + 1 if passes else 0
        return self._frames_in_a_row >= self._each[self._direction].confirm_frames

    def shows_success(self, observation: Observation) -> bool:
        return self._judge(observation)[1]

    def status(self) -> dict[str, float | None]:
        """For the console."""
        probability = self.probabilities[-1] if self.probabilities else None
        threshold = float(expit(self._each[self._direction].threshold_logit))
        return {"probability": probability, "threshold": threshold}

    def _judge(self, observation: Observation) -> tuple[float, bool]:
        self._direction = observation.direction
        own = self._each[self._direction]
        logit = own.net.logits(self._features(observation)[None])[0]
        is_allowed = own.condition is None or own.condition.holds(observation)
        return logit, bool(logit > own.threshold_logit and is_allowed)
