"""A small network that reads success from the frozen backbone's features."""

import numpy as np
import torch
from torch import nn

from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.settings.schema.reward import Condition

_MAPS, _GRID, _HIDDEN = 16, 8, 64


class SuccessNet(nn.Module):
    def __init__(self, cameras: int, channels: int) -> None:
        super().__init__()
        self.mix = nn.Linear(channels, _MAPS)
        self.judge = nn.Sequential(  # Stored weights have this name.
            nn.Dropout(0.1),
            nn.Linear(cameras * _MAPS * _GRID**2, _HIDDEN),
            nn.LayerNorm(_HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 1),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(N, cameras, height, width, channels) to N logits."""
        maps = self.mix(features.float()).relu().flatten(0, 1).permute(0, 3, 1, 2)
        pooled = nn.functional.adaptive_avg_pool2d(maps, _GRID)
        return self.judge(pooled.reshape(len(features), -1)).squeeze(1)

    @torch.inference_mode()
    def logits(self, features: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(features)).numpy()

    def to_arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SuccessNet":
        cameras = arrays["judge.1.weight"].shape[1] // (_MAPS * _GRID**2)
        net = cls(cameras, channels=arrays["mix.weight"].shape[1])
        net.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return net.eval()


class Classifier:
    """The network of one direction, with its calibrated threshold and its condition."""

    def __init__(self, state_dict: StateDict) -> None:
        metadata = state_dict.metadata
        self.net = SuccessNet.from_arrays(state_dict.arrays)
        self.threshold_logit: float = metadata["threshold_logit"]
        self.confirm_frames: int = metadata["confirm_frames"]
        self.condition = Condition(**metadata["condition"]) if metadata["condition"] else None
