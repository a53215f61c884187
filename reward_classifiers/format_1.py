"""The network of classifiers that were stored in format 1. None is trained any more."""

import torch
from torch import nn

_GRID = 8


def logits(weights: dict[str, torch.Tensor], features: torch.Tensor) -> torch.Tensor:
    """(N, cameras, height, width, channels) to (N, 1)."""

    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    maps = nn.functional.linear(features, *layer("mix")).relu().flatten(0, 1).permute(0, 3, 1, 2)
    pooled = nn.functional.adaptive_avg_pool2d(maps, _GRID).reshape(len(features), -1)
    hidden = nn.functional.linear(pooled, *layer("judge.1"))
    hidden = nn.functional.layer_norm(hidden, hidden.shape[1:], *layer("judge.2")).relu()
    return nn.functional.linear(hidden, *layer("judge.4"))
