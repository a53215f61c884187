"""The classifier's network: a spatial head on the frozen backbone's feature maps."""

import functools
import math

import numpy as np
import torch
from torch import nn

_KEYPOINTS, _LOCAL, _HIDDEN = 4, 12, 64
_GAIN = 4.0  # Brings keypoints and mean responses to about the size of the other inputs.


class SpatialHead(nn.Module):
    """Reads where a few things are, and whether a few local patterns occur anywhere.

    Pooling over the whole image makes a pattern count the same wherever the object lies.
    """

    def __init__(self, cameras: int, channels: int, coordinates: int) -> None:
        super().__init__()
        self.detectors = nn.Linear(channels, _KEYPOINTS + _LOCAL)
        self.patterns = nn.Linear(_LOCAL, _LOCAL)
        size = cameras * (3 * _KEYPOINTS + 2 * _LOCAL)
        self.by_vision, self.with_pose = _mlp(size), _mlp(size + coordinates)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(N, cameras, height, width, channels) to a vector for each frame."""
        count, _, height, width, _ = features.shape
        cells, area = features.flatten(0, 1).flatten(1, 2).mT, height * width
        heat, local = _at_each_cell(self.detectors, cells).split([_KEYPOINTS, _LOCAL], dim=1)
        total = heat.logsumexp(-1, keepdim=True)
        keypoints = (heat - total).exp() @ torch.from_numpy(_grid(height, width)).to(heat)
        local = _at_each_cell(self.patterns, local.relu())
        strongest, mean = nn.functional.max_pool1d(local, area), local.relu().sum(-1) / area
        parts = _GAIN * keypoints, total - math.log(area), strongest, _GAIN * mean
        return torch.hstack([part.reshape(count, -1) for part in parts])

    def logits(self, seen: torch.Tensor, pose_errors: torch.Tensor | None = None) -> torch.Tensor:
        """(N, 1), from what `forward` gives. There is a network with the pose, and one without."""
        if pose_errors is None:
            return self.by_vision(seen)
        return self.with_pose(torch.hstack([seen, pose_errors]))


def _at_each_cell(layer: nn.Linear, maps: torch.Tensor) -> torch.Tensor:
    """On (N, channels, cells). On a CPU this is faster than transposing the maps."""
    return torch.baddbmm(layer.bias[:, None], layer.weight.expand(len(maps), -1, -1), maps)


@functools.cache
def _grid(height: int, width: int) -> np.ndarray:
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in (height, width))
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)


def _mlp(size: int) -> nn.Module:
    layers = nn.Linear(size, _HIDDEN), nn.LayerNorm(_HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
    return nn.Sequential(nn.Dropout(0.1), *layers)
