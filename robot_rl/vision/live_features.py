"""Image features of live observations. The policy and the classifier share one backbone pass."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from robot_rl.core.episode import Observation
from robot_rl.core.state_dict import StateDict


def stacked(images: Mapping[str, np.ndarray], cameras: Sequence[str]) -> np.ndarray:
    """The cameras' frames along a new axis just before height, in the task's order."""
    return np.stack([images[name] for name in cameras], axis=-4)


class LiveFeatures:
    def __init__(
        self,
        cameras: Sequence[str],
        backbone: StateDict | None = None,
        pca: StateDict | None = None,
        whole_backbone: Callable[[], StateDict] | None = None,
    ) -> None:
        """`whole_backbone` loads all four stages, which only learned pooling reads."""
        self._cameras, self._whole_backbone = cameras, whole_backbone
        self._latest: Observation | None = None
        self._features: list[np.ndarray] = []
        self._extract: Callable[[np.ndarray], np.ndarray] | None = None
        if backbone and pca:
            from robot_rl.vision.extractor import FeatureExtractor  # Only images need PyTorch.

            self._extract = FeatureExtractor(backbone, pca)

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation is not self._latest:
            self._latest = observation
            self._features.append(self.of(observation.images))
        return self._features[-1]

    def of(self, images: Mapping[str, np.ndarray]) -> np.ndarray:
        return self._extract(stacked(images, self._cameras)) if self._extract else np.empty(0)

    def maps(self, observation: Observation) -> np.ndarray:
        """The whole backbone's feature maps."""
        return self._extract_maps(stacked(observation.images, self._cameras))

    def take(self) -> np.ndarray:
        """Returns the features of every observation since the last call, and forgets them."""
        features, self._features, self._latest = self._features, [], None
        return np.array(features)

    @functools.cached_property
    def _extract_maps(self) -> Callable[[np.ndarray], np.ndarray]:
        from robot_rl.vision.extractor import map_extractor

        assert self._whole_backbone
        return map_extractor(self._whole_backbone())
