"""The simulator's cameras, behind the `Camera` protocol, and their noise and delay."""

import atexit
import copy
import importlib
import weakref
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from robot_rl.core.episode import Crop
from robot_rl.core.images import compressed, crop_and_resize
from robot_rl.core.protocols import Camera, Frame
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.envs.sim.scenes.scene import Scene

_ARM_LINKS_GROUP = 2
_MAX_GAP = 1.5  # In periods. After a longer one, the arm has come to rest.


class Canvas:
    """One off-screen OpenGL context, shared by a simulator's cameras.

    `mujoco.Renderer` is not used because it fixes its back end when MuJoCo is first imported.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._gl = importlib.import_module(f"mujoco.{choose_gl_backend()}").GLContext(8, 8)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        # Registered now, so that at exit it runs before MuJoCo closes the display.
        atexit.register(weakref.finalize(self, _free, self._gl, self._context))

    def draw(self, scene: mujoco.MjvScene, size_px: int) -> np.ndarray:
        self._gl.make_current()
        viewport = mujoco.MjrRect(0, 0, size_px, size_px)
        pixels = np.empty((size_px, size_px, 3), np.uint8)
        mujoco.mjr_render(viewport, scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels[::-1].copy()


def _free(gl: Any, context: mujoco.MjrContext) -> None:
    gl.make_current()  # Otherwise this would delete the buffers of another simulator's context.
    context.free()
    gl.free()


class SimCamera:
    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        canvas: Canvas,
        name: str,
        size_px: int,
        crop: Crop | None = None,
        keeps_uncropped: bool = False,
    ) -> None:
        self._model, self._data, self._canvas, self._size_px = model, data, canvas, size_px
        self._crop, self._keeps_uncropped = crop, keeps_uncropped
        self.degrade: Callable[[np.ndarray], np.ndarray] = lambda pixels: pixels
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 16)
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = model.camera(name).id
        self._options = mujoco.MjvOption()
        on_wrist = model.camera(name).bodyid[0] != model.body("world").id
        self._options.geomgroup[_ARM_LINKS_GROUP] = not on_wrist

    def recover(self) -> None:
        """Does nothing: a rendered frame is never stale."""

    def read(self) -> Frame:
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, self._camera, everything, self._scene
        )
        pixels = self.degrade(self._canvas.draw(self._scene, self._size_px))
        if self._crop is None:  # The frame is its own uncropped copy.
            return Frame(pixels, self._data.time)
        whole = compressed(pixels) if self._keeps_uncropped else None
        return Frame(crop_and_resize(pixels, self._crop, self._size_px), self._data.time, whole)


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
