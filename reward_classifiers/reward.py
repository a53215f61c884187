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
        self.is_unsure = False  # Whether the ensemble's members disagree about the latest frame.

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
        poses = np.ravel([pose.as_array() for pose in observation.tool_poses])
        logits = own.member_logits(self._features(observation)[None], poses[None])[0]
        logit, self.is_unsure = logits.mean(), bool(logits.min() < 0 < logits.max())
        is_allowed = own.condition is None or own.condition.holds(observation)
        return logit, bool(logit > own.threshold_logit and is_allowed)
