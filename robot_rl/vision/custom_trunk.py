"""A user's own trunk in place of the ResNet."""

import numpy as np
import torch

from robot_rl.core import parts
from robot_rl.core.bundle import Bundle
from robot_rl.core.errors import InputError
from robot_rl.vision.trunk import Trunk


class CustomTrunk:
    device = torch.device("cpu")  # Of what it returns.

    def __init__(self, part: parts.Part) -> None:
        self._own = parts.build(part, "vision.trunk", parts.TRUNK)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        maps = torch.as_tensor(self._own(frames)).float().cpu()
        if maps.ndim != 4 or len(maps) != len(frames) or not maps.isfinite().all():
            raise InputError(
                f"vision.trunk must turn {frames.shape} frames into finite maps of "
                f"({len(frames)}, height, width, channels), not {tuple(maps.shape)}."
            )
        return maps


def make_trunk(pretrained: Bundle) -> Trunk | CustomTrunk:
    part = pretrained.facts.get("custom")
    return CustomTrunk(parts.Part(part)) if part else Trunk(pretrained)
