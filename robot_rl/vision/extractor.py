"""Image features: the frozen backbone, then a whitening PCA of its channels.

A run stores its PCA as `encoder.safetensors`.
"""

from collections.abc import Callable

import numpy as np
import torch

from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.vision.custom_backbone import make_backbone
from robot_rl.vision.pretrained import require_same_backbone


class FeatureExtractor:
    def __init__(self, pretrained: StateDict, fitted: StateDict) -> None:
        require_same_backbone(pretrained, fitted)
        self._backbone = make_backbone(pretrained, fitted.metadata.get("allows_bfloat16", False))
        if (answer := fitted.arrays.get("answer")) is not None:
            now = self._backbone(fitted.arrays["probe"]).numpy()
            if (
                now.shape != answer.shape
                or np.abs(now - answer).max() > 0.02 * np.abs(answer).max()
            ):
                raise InputError(
                    "vision.trunk now gives other features than when this run began. Its weights "
                    "must be frozen, and the same in every process."
                )
        self._mean = torch.tensor(fitted.arrays["mean"], device=self._backbone.device)
        self._projection = torch.tensor(fitted.arrays["projection"], device=self._backbone.device)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """(..., H, W, 3) uint8 to (..., H/8, W/8, channels) float16."""
        maps = self._backbone(frames.reshape(-1, *frames.shape[-3:]))
        features = ((maps - self._mean) @ self._projection).half().cpu().numpy()
        return features.reshape(*frames.shape[:-3], *features.shape[1:])


def map_extractor(pretrained: StateDict) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (..., H, W, 3) frames to the backbone's feature maps, with no PCA."""
    backbone = make_backbone(pretrained)

    def extract(frames: np.ndarray) -> np.ndarray:
        maps = backbone(frames.reshape(-1, *frames.shape[-3:])).cpu().numpy()
        return maps.reshape(*frames.shape[:-3], *maps.shape[1:])

    return extract


def fit_pca(pretrained: StateDict, frames: np.ndarray, channels: int) -> StateDict:
    """Fits the PCA on (N, H, W, 3) frames."""
    maps = make_backbone(pretrained)(frames).cpu()
    if maps.shape[-1] < channels:
        raise InputError(f"vision.channels is {channels}, and the backbone has {maps.shape[-1]}.")
    vectors = maps.flatten(0, 2)
    variances, directions = np.linalg.eigh(torch.cov(vectors.T).double().numpy())
    variances, directions = variances[::-1][:channels], directions[:, ::-1][:, :channels]
    # The floor keeps a channel that the recording never excited from being blown up.
    projection = directions / np.sqrt(variances + 1e-4 * variances[0] + 1e-12)
    arrays = {"mean": vectors.mean(0).numpy(), "projection": projection.astype(np.float32)}
    if "custom" in pretrained.metadata:  # Its weights are hidden, so keep one output to compare.
        arrays |= {"probe": frames[:1], "answer": maps[:1].numpy()}
    # bfloat16 halves the backbone's time, and changes features far less than a camera's noise does.
    return StateDict(arrays, {"trunk_sha256": pretrained.sha256(), "allows_bfloat16": True})
