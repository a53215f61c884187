"""Opens the rig that the settings name: the twin in this process, or an arm behind a bridge."""

import contextlib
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

        twin = Twin(task, rig, settings.realtime, keeps_uncropped)
        yield Rig(task, twin.arm, twin.cameras, twin, twin, twin.scene)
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
        for camera in cameras.values():
            camera.recover()
        if arm.real:
            yield Rig(task, arm, cameras, Metronome(task.period_s))
            return
        from robot_rl.envs.twin_mirror import TwinMirror

        mirror = stack.enter_context(TwinMirror(task, arm, bridge.reply_s))
        yield Rig(task, arm, cameras, mirror, mirror, mirror.scene)
