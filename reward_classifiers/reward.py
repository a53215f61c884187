"""The trained classifier, behind the `Reward` protocol."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Observation
from robot_rl.core.settings import Condition
from robot_rl.reward_classifiers.calibration import holds
from robot_rl.reward_classifiers.model import SuccessNet


class ClassifierReward:
    def __init__(self, classifier: Bundle, features: Callable[[Observation], np.ndarray]) -> None:
        self._features = features
        self._classifier: Bundle | None = None
        self.use(classifier)
        self.begin_episode()

    def use(self, classifier: Bundle) -> bool:
        """Between episodes. Returns whether it differs from the one in use."""
        old, self._classifier, facts = self._classifier, classifier, classifier.facts
        if old and (old is classifier or (old.facts, old.sha256()) == (facts, classifier.sha256())):
            return False
        self._net = SuccessNet.from_arrays(classifier.arrays)
        self._threshold_logit = facts["threshold_logit"]
        self._confirm_frames = facts["confirm_frames"]
        self._condition = Condition(**facts["condition"]) if facts["condition"] else None
        return True

    def begin_episode(self) -> None:
        self._frames_in_a_row = 0
        self.probabilities: list[float] = []  # One a step.

    def succeeded(self, observation: Observation) -> bool:
        logit = self._net.logits(self._features(observation)[None])[0]
        self.probabilities.append(float(expit(logit)))
        passes = logit > self._threshold_logit and holds(self._condition, observation)
        self._frames_in_a_row = self._frames_in_a_row + 1 if passes else 0
        return bool(self._frames_in_a_row >= self._confirm_frames)

    def status(self) -> dict[str, float | None]:
        """For the console."""
        probability = self.probabilities[-1] if self.probabilities else None
        return {"probability": probability, "threshold": float(expit(self._threshold_logit))}
