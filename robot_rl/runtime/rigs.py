"""Opens the rig that the settings name: the twin in this process, or an arm behind a bridge."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.metronome import Metronome
from robot_rl.core.settings import Settings
from robot_rl.devices.camera_process import CameraProcess
from robot_rl.envs.gl import choose_gl_backend
from robot_rl.envs.rig import Rig
from robot_rl.transport.ros import require_ros


@contextlib.contextmanager
def open_rig(
    settings: Settings, stop: Callable[[], bool] = lambda: False, keeps_uncropped: bool = False
) -> Iterator[Rig]:
    """Nothing moves until the environment is reset. `stop` ends a wait for the rig."""
    task, rig = settings.task, settings.rig
    if not rig.real:
        choose_gl_backend()
    if rig.bridge is None:
        from robot_rl.envs.twin import Twin

        yield Twin(task, rig, settings.realtime, keeps_uncropped).rig
        return
    bridge, ros = rig.on_ros()
    if any(rig.cameras[name].driver == "ros" for name in task.cameras):
        require_ros()
    with contextlib.ExitStack() as stack:
        cameras = {}
        for name in task.cameras:
            source, size_px, crop = rig.cameras[name], task.image_size_px, task.crops.get(name)
            camera = CameraProcess(
                name, source, size_px, ros.network, bridge.wait_s, stop, crop, keeps_uncropped
            )
            cameras[name] = stack.enter_context(camera)
        arm = stack.enter_context(RemoteArm(rig, task, stop))
        second = None
        if task.second_arm:
            second = stack.enter_context(RemoteArm(rig, task, stop, is_second=True))
        for camera in cameras.values():
            camera.recover()
        cell = Rig(
            task,
            arm,
            cameras,
            Metronome(task.period_s),
            None,
            None,
            second,
            rig.home_every_episodes,
        )
        if arm.real:
            yield cell
            return
        from robot_rl.envs.twin_mirror import TwinMirror

        mirror = stack.enter_context(TwinMirror(task, arm, bridge.reply_s))
        yield dataclasses.replace(cell, clock=mirror, scene=mirror, truth=mirror.scene)
