"""The trained classifier, behind the `Reward` protocol."""

from collections.abc import Callable

import numpy as np

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Observation
from robot_rl.core.settings import Condition
from robot_rl.reward_classifiers.calibration import holds
from robot_rl.reward_classifiers.model import SuccessNet


class ClassifierReward:
    def __init__(self, classifier: Bundle, features: Callable[[Observation], np.ndarray]) -> None:
        facts = classifier.facts
        self._net = SuccessNet.from_arrays(classifier.arrays)
        self._features = features
        self._threshold_logit = facts["threshold_logit"]
        self._confirm_frames = facts["confirm_frames"]
        self._condition = Condition(**facts["condition"]) if facts["condition"] else None
        self._frames_in_a_row = 0

    def begin_episode(self) -> None:
        self._frames_in_a_row = 0

    def succeeded(self, observation: Observation) -> bool:
        logit = self._net.logits(self._features(observation)[None])[0]
        passes = logit > self._threshold_logit and holds(self._condition, observation)
        self._frames_in_a_row = self._frames_in_a_row + 1 if passes else 0
        return bool(self._frames_in_a_row >= self._confirm_frames)
