"""A user's own backbone in place of the ResNet."""

import numpy as np
import torch

from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.settings import plugins
from robot_rl.vision.backbone import Backbone


class CustomBackbone:
    device = torch.device("cpu")  # Of what it returns.

    def __init__(self, part: plugins.Plugin) -> None:
        self._own = plugins.build(part, "vision.trunk", plugins.BACKBONE)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        maps = torch.as_tensor(self._own(frames)).float().cpu()
        if maps.ndim != 4 or len(maps) != len(frames) or not maps.isfinite().all():
            raise InputError(
                f"vision.trunk must turn {frames.shape} frames into finite maps of "
                f"({len(frames)}, height, width, channels), not {tuple(maps.shape)}."
            )
        return maps


def make_backbone(
    pretrained: StateDict, allows_bfloat16: bool = False
) -> Backbone | CustomBackbone:
    part = pretrained.metadata.get("custom")
    return CustomBackbone(plugins.Plugin(part)) if part else Backbone(pretrained, allows_bfloat16)
