"""Simulated sensor noise, bias and delay, for the cluttered scene."""

import copy

import numpy as np

from robot_rl.core.protocols import Camera, Frame
from robot_rl.envs.sim.scenes.scene import Scene

_MAX_GAP = 1.5  # In periods. After a longer one, the arm has come to rest.


def wrench_error(scene: Scene) -> np.ndarray:
    assert scene.flaws
    return scene.noise.normal(scene.wrench_bias, np.repeat(scene.flaws.wrench_noise, 3))


def with_pixel_noise(pixels: np.ndarray, scene: Scene) -> np.ndarray:
    assert scene.flaws
    noise = scene.flaws.pixel_noise * scene.noise.standard_normal(pixels.shape, np.float32)
    return (pixels + noise).round().clip(0, 255).astype(np.uint8)


class LateCamera:
    """Wraps a camera and delays its frames by one control step."""

    def __init__(self, camera: Camera, period_s: float) -> None:
        self._camera, self._period_s = camera, period_s
        self._frames: tuple[Frame, Frame] | None = None  # The one delivered, and the newest.

    def recover(self) -> None:
        self._frames = None

    def read(self) -> Frame:
        new = self._camera.read()
        delivered, newest = self._frames or (new, new)
        if gap_s := new.time_s - newest.time_s:
            delivered = newest if 0 < gap_s < _MAX_GAP * self._period_s else new
        self._frames = delivered, new
        return copy.deepcopy(delivered)  # The first of an episode is delivered twice.
