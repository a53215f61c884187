"""ImageNet ResNet-18, frozen, up to the last stage that it is given weights for."""

import numpy as np
import torch
from torch.nn import functional

from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.vision.device import best_device, has_fast_bfloat16

_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])
_STD = 255 * torch.tensor([0.229, 0.224, 0.225])
_BATCH_NORM_EPSILON = 1e-5
_FRAMES_AT_ONCE = {"cpu": 4, "cuda": 256}  # More would fall out of a processor's cache.


class Backbone:
    def __init__(self, pretrained: StateDict, allows_bfloat16: bool = False) -> None:
        arrays, self.device = pretrained.arrays, best_device()
        self._dtype = torch.bfloat16 if allows_bfloat16 and has_fast_bfloat16() else torch.float32
        self._mean, self._std = _MEAN.to(self.device), _STD.to(self.device)
        self._blocks = sorted({name[:8] for name in arrays if name.startswith("layer")})
        self._layers = {
            name.removesuffix(".weight"): [
                part.to(self.device, self._dtype) for part in _folded(arrays, name)
            ]
            for name, array in arrays.items()
            if array.ndim == 4
        }

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> torch.Tensor:
        """(N, H, W, 3) uint8 to (N, H/8, W/8, 128) after stage 2, or (N, H/32, W/32, 512)."""
        parts = torch.tensor(frames, device=self.device).split(_FRAMES_AT_ONCE[self.device.type])
        return torch.cat([self._forward(part) for part in parts])

    def _forward(self, frames: torch.Tensor) -> torch.Tensor:
        mean, std = (each.repeat(frames.shape[2], 1) for each in (self._mean, self._std))
        x = (frames - mean) / std  # Whole rows at once are twice as fast.
        x = x.to(self._dtype).permute(0, 3, 1, 2)
        x = functional.max_pool2d(self._conv("conv1", x, stride=2), 3, 2, padding=1).relu_()
        for block in self._blocks:
            stride = 2 if f"{block}.downsample.0" in self._layers else 1
            skip = x if stride == 1 else self._conv(f"{block}.downsample.0", x, stride)
            x = self._conv(f"{block}.conv1", x, stride).relu_()
            x = self._conv(f"{block}.conv2", x).add_(skip).relu_()
        return x.permute(0, 2, 3, 1).float()

    def _conv(self, name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        weight, bias = self._layers[name]
        return functional.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)


def _folded(arrays: Arrays, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """A convolution's weight and bias, with the batch norm that follows it folded in."""
    norm = (
        name.removesuffix(".weight").replace("conv", "bn").replace("downsample.0", "downsample.1")
    )
    gain = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
    weight = torch.tensor(arrays[name] * gain[:, None, None, None], dtype=torch.float32)
    bias = arrays[f"{norm}.bias"] - gain * arrays[f"{norm}.running_mean"]
    return weight.contiguous(memory_format=torch.channels_last), torch.tensor(bias).float()
