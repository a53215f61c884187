"""An overview of a scene, with each arm's workspace drawn in as a box."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.envs.sim.cameras import Canvas
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.settings.schema.task import TaskSettings

_EDGES, _LINE_M, _YELLOW = 12, 0.0012, np.array([1, 0.8, 0, 1], np.float32)
_MARGIN_M, _AZIMUTH_DEG, _ELEVATION_DEG = 0.25, 145, -25


class WorkspaceView:
    def __init__(self, scene: Scene, task: TaskSettings) -> None:
        self._scene, self._task, self._canvas = scene, task, Canvas(scene.model)
        self._drawn = mujoco.MjvScene(scene.model, scene.model.ngeom + 16 + 2 * _EDGES)
        self._camera = mujoco.MjvCamera()
        _aim(self._camera, scene, task)

    def read(self, size_px: int) -> np.ndarray:
        scene, everything = self._scene, mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            scene.model, scene.data, mujoco.MjvOption(), None, self._camera, everything, self._drawn
        )
        _draw_workspace(self._drawn, scene, self._task)
        return self._canvas.draw(self._drawn, size_px)


@contextlib.contextmanager
def open_viewer(scene: Scene, task: TaskSettings) -> Iterator[Any]:
    """MuJoCo's passive viewer."""
    from mujoco import viewer

    if not viewer.glfw.init():  # MuJoCo would end the process.
        raise InputError("no window can be opened on this display. Give to=FOLDER, for pictures.")
    others = set(threading.enumerate())
    window = viewer.launch_passive(scene.model, scene.data, show_left_ui=False, show_right_ui=False)
    own = set(threading.enumerate()) - others
    try:
        _draw_workspace(window.user_scn, scene, task)
        _aim(window.cam, scene, task)
        yield window
    finally:
        window.close()
        for thread in own:  # If Python exits while it still draws, the process crashes.
            thread.join()


def _aim(camera: mujoco.MjvCamera, scene: Scene, task: TaskSettings) -> None:
    corners_m = _corners_m(scene, task).reshape(-1, 3)
    camera.lookat[:] = (corners_m.min(axis=0) + corners_m.max(axis=0)) / 2
    camera.distance = _MARGIN_M + 1.3 * np.linalg.norm(np.ptp(corners_m, axis=0))
    camera.azimuth, camera.elevation = _AZIMUTH_DEG, _ELEVATION_DEG


def _draw_workspace(drawn: mujoco.MjvScene, scene: Scene, task: TaskSettings) -> None:
    capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
    for corners_m in _corners_m(scene, task):
        for one, other in itertools.combinations(range(8), 2):
            if (one ^ other).bit_count() == 1:  # They differ on one axis.
                geom = drawn.geoms[drawn.ngeom]
                mujoco.mjv_initGeom(geom, capsule, np.zeros(3), np.zeros(3), np.zeros(9), _YELLOW)
                mujoco.mjv_connector(geom, capsule, _LINE_M, corners_m[one], corners_m[other])
                drawn.ngeom += 1


def _corners_m(scene: Scene, task: TaskSettings) -> np.ndarray:
    """Eight for each arm, in the world frame."""
    bounds = (zip(arm.limits.low_m, arm.limits.high_m, strict=True) for arm in task.arms)
    corners_m = np.array([[*itertools.product(*each)] for each in bounds])
    if base := scene.second_base:
        corners_m[1] = base.position_m + base.rotation.apply(corners_m[1])
    return corners_m
