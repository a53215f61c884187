"""The encoder for Gymnasium: standardised fields, then soft keypoints of each image."""

from collections.abc import Mapping

import numpy as np

from robot_rl.agents.encoders import Encoder, State
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.episode import Observation
from robot_rl.core.state_dict import Arrays
from robot_rl.vision.live_features import LiveFeatures
from robot_rl.vision.soft_keypoints import NUMBERS_PER_CHANNEL, soft_keypoints

_MIN_RATE = 1e-3  # The statistics follow about the last thousand batches.
_MAX_DEVIATIONS = 10.0
# LayerNorm makes a new network blind to its input's length. Beside a constant, it can see that.
_CONSTANT_INPUT = 3.0
_CONSTANT_BELOW = 1e-9  # A deviation of this fraction of the mean is rounding, not signal.


class GymEncoder(Encoder):
    """The replay buffer holds raw fields. Running statistics scale them as they are used."""

    def __init__(
        self, field_sizes: Mapping[str, int], channels: int, arrays: Arrays | None = None
    ) -> None:
        """`channels` counts all cameras'. Empty `arrays` are of weights that take raw fields."""
        self._names, self._fields, self._channels = field_sizes, sum(field_sizes.values()), channels
        fresh = {"count": np.zeros(1)} | dict.fromkeys(("mean", "variance"), np.zeros(self._fields))
        self._statistics = fresh if arrays is None else arrays

    @property
    def size(self) -> int:
        return self._fields + NUMBERS_PER_CHANNEL * self._channels + bool(self._statistics)

    def vectors(self, state: State, tool_poses: np.ndarray, features: np.ndarray) -> np.ndarray:
        keypoints = [soft_keypoints(features)] if features.size else []
        return np.hstack([*(state[name] for name in self._names), *keypoints], dtype=np.float32)

    def raw_step(self, observation: Observation, features: LiveFeatures) -> np.ndarray:
        """What the replay buffer stores for one live observation."""
        return super().encode_step(observation, features)

    def encode_step(self, observation: Observation, features: LiveFeatures) -> np.ndarray:
        return self._scaled(self.raw_step(observation, features))

    def prepare(self, batches: Batch, rng: np.random.Generator) -> Batch:
        if old := self._statistics:
            fields = batches.observations[0, :, : self._fields].astype(np.float64)
            rate = max(1 / (old["count"][0] + 1), _MIN_RATE)
            shift = fields.mean(axis=0) - old["mean"]
            variance = (1 - rate) * (old["variance"] + rate * shift**2) + rate * fields.var(axis=0)
            mean = old["mean"] + rate * shift
            self._statistics = {"count": old["count"] + 1, "mean": mean, "variance": variance}
        now, later = map(self._scaled, (batches.observations, batches.next_observations))
        return batches._replace(observations=now, next_observations=later)

    def to_arrays(self) -> Arrays:
        return self._statistics

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        if not self._statistics:
            return vectors
        mean, deviation = self._statistics["mean"], np.sqrt(self._statistics["variance"])
        # A field that has never varied reads as 0 until it does.
        deviation = np.where(deviation > _CONSTANT_BELOW * np.abs(mean), deviation, np.inf)
        fields, keypoints = np.split(vectors, [self._fields], axis=-1)
        fields = np.clip((fields - mean) / deviation, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        constant = np.full((*vectors.shape[:-1], 1), _CONSTANT_INPUT)
        return np.concatenate([fields, keypoints, constant], axis=-1, dtype=np.float32)
