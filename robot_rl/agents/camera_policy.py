"""A trained policy on live frames, behind the `Policy` protocol."""

import numpy as np

from robot_rl.agents.policy import NeuralPolicy
from robot_rl.core.episode import Observation
from robot_rl.core.state_dict import StateDict, by_direction
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.vision.features import LiveFeatures


class CameraPolicy:
    def __init__(
        self,
        task: TaskSettings,
        weights: StateDict,
        version: int,
        features: LiveFeatures,
        rng: np.random.Generator,
    ) -> None:
        self.version = version
        self._networks = {
            way: NeuralPolicy(task, own) for way, own in by_direction(weights).items()
        }
        self._features, self._rng = features, rng

    def act(self, observation: Observation) -> np.ndarray:
        network = self._networks[observation.direction]
        features = self._features(observation)
        maps = self._features.maps(observation) if network.pools else None
        return network.act(observation, features, self._rng, maps)
