"""LeRobot's SAC, put together as its learner does, without the gRPC link."""

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import GaussianActorConfig, GaussianActorPolicy
from lerobot.rl.algorithms.sac import SACAlgorithm, SACAlgorithmConfig
from lerobot.rl.buffer import ReplayBuffer
from lerobot.rl.data_sources.data_mixer import OnlineOfflineMixer
from lerobot.rl.trainer import RLTrainer

STATE = "observation.state"
_BATCH = 256


class LeRobotSac:
    """Its defaults, but for the first temperature, which is the 0.01 that its guide advises."""

    def __init__(
        self,
        shapes: dict[str, tuple],
        actions: int,
        capacity: int,
        utd_ratio: int,
        **policy: object,
    ) -> None:
        kinds = {
            name: FeatureType.STATE if name == STATE else FeatureType.VISUAL for name in shapes
        }
        config = GaussianActorConfig(
            input_features={name: PolicyFeature(kinds[name], shapes[name]) for name in shapes},
            output_features={"action": PolicyFeature(FeatureType.ACTION, (actions,))},
            **policy,
        )
        self.policy = GaussianActorPolicy(config)
        settings = SACAlgorithmConfig.from_policy_config(config)
        settings.temperature_init, settings.utd_ratio = 0.01, utd_ratio
        self.online, self.demos = (
            ReplayBuffer(capacity, "cpu", list(shapes), optimize_memory=True) for _ in range(2)
        )
        mixer = OnlineOfflineMixer(self.online, self.demos, online_ratio=0.5)
        self.update = RLTrainer(SACAlgorithm(self.policy, settings), mixer, _BATCH).training_step

    def act(self, observation: dict[str, np.ndarray]) -> np.ndarray:
        return self.policy.select_action(_batched(observation))[0].numpy()

    def add(
        self,
        is_demo: bool,
        now: dict,
        action: np.ndarray,
        reward: float,
        later: dict,
        done: bool,
        truncated: bool = False,
    ) -> None:
        buffer, chosen = self.demos if is_demo else self.online, torch.tensor(action[None]).float()
        buffer.add(_batched(now), chosen, reward, _batched(later), done, truncated)


def _batched(observation: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array[None]).float() for name, array in observation.items()}
