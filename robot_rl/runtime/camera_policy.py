"""A trained policy on live frames, behind the `Policy` protocol."""

import numpy as np

from robot_rl.agents.policy import NeuralPolicy
from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Observation
from robot_rl.runtime.features import LiveFeatures


class CameraPolicy:
    def __init__(
        self, weights: Bundle, version: int, features: LiveFeatures, rng: np.random.Generator
    ) -> None:
        self.version = version
        self._network, self._features = NeuralPolicy(weights), features
        self._rng = rng

    def act(self, observation: Observation) -> np.ndarray:
        return self._network.act(observation.state, self._features(observation), self._rng)
