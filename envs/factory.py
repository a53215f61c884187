"""Opens the configured rig: the simulator, an arm behind a bridge, or an arm driven directly."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from robot_rl.controllers.direct_arm import connect
from robot_rl.controllers.franka.arm import connect_franka
from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.errors import InputError
from robot_rl.core.extras import require_extra, require_lerobot
from robot_rl.core.protocols import Arm, Camera
from robot_rl.core.rate import RateLimiter, Sleep
from robot_rl.devices.camera_process import CameraProcess
from robot_rl.envs.rig import Rig
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.transport.ros import require_ros

if TYPE_CHECKING:  # A real rig loads no MuJoCo.
    from robot_rl.envs.sim.twin import SimRig

_CAMERA_WAIT_S = 30.0
_OVERVIEW_PX = 320


@contextlib.contextmanager
def open_rig(
    settings: Settings,
    stop: Callable[[], bool] = lambda: False,
    keeps_uncropped: bool = False,
    sleep: Sleep | None = None,
    is_watched: bool = False,
) -> Iterator[Rig]:
    """Connects to the rig. Nothing moves until the environment is reset.

    `stop` ends a wait for the rig. On a real rig the clock calls `sleep` between control cycles.
    A rig that `is_watched` also has overviews.
    """
    task, rig = settings.task, settings.rig
    if not rig.real:
        choose_gl_backend()
    if any(rig.camera(name).driver == "ros" for name in task.cameras):
        require_ros()
    network = rig.ros.network if rig.ros else None
    wait_s = rig.bridge.wait_s if rig.bridge else _CAMERA_WAIT_S
    with contextlib.ExitStack() as stack:
        if rig.is_in_process:
            sim: Any = simulator(task, rig, settings.realtime, keeps_uncropped)
            opened = (
                sim.with_scripted_leader()
                if rig.lerobot and settings.operator.scripted
                else sim.rig
            )
            opened = _with_leader(opened, settings, stack)
            yield _with_scene_camera(opened) if is_watched else opened
            return
        # Lock the arm first: a command that is refused it must not touch the cameras.
        direct = None if rig.bridge else stack.enter_context(connect_directly(rig, task, stop))
        if direct:
            direct.require_at_rest()
            if task.gripper and direct.read().gripper is None:
                raise InputError("task.gripper needs a gripper, and this arm reports none.")
        cameras: dict[str, Camera] = {}
        if rig.lerobot and direct:
            from robot_rl.envs.lerobot_rig import robot_cameras

            cameras |= robot_cameras(direct, rig, task, keeps_uncropped)
        for name in [name for name in task.cameras if name not in cameras]:
            source, size_px, crop = rig.cameras[name], task.image_size_px, task.crops.get(name)
            camera = CameraProcess(
                name, source, size_px, network, wait_s, stop, crop, keeps_uncropped
            )
            cameras[name] = stack.enter_context(camera)
        arm: Arm = direct or stack.enter_context(RemoteArm(rig, task, stop))
        if direct:
            stack.callback(direct.hold)  # Hold first: the cameras are slow to close.
        arms = [arm]
        if task.second_arm:
            arms.append(stack.enter_context(RemoteArm(rig, task, stop, is_second=True)))
        for each in cameras.values():
            each.recover()
        clock = RateLimiter(task.period_s, sleep)
        opened = Rig(task, arms, cameras, clock, home_every_episodes=rig.home_every_episodes)
        if arm.real:
            # One with no source might take a device that another command is using.
            overviews = {
                name: stack.enter_context(CameraProcess(name, source, _OVERVIEW_PX, network))
                for name, source in rig.cameras.items()
                if is_watched
                and name not in cameras
                and (source.source or source.custom)
                and source.driver != "lerobot"
            }
            yield _with_leader(dataclasses.replace(opened, overviews=overviews), settings, stack)
            return
        from robot_rl.envs.sim.ros.mirror import SimMirror

        assert rig.bridge and isinstance(arm, RemoteArm)
        mirror = SimMirror(task, arm, clock, rig.bridge.reply_s)
        stack.callback(mirror.close)
        opened = dataclasses.replace(opened, clock=mirror, scene=mirror, truth=mirror.scene)
        yield _with_scene_camera(opened) if is_watched else opened


def connect_directly(
    rig: RigSettings, task: TaskSettings, stop: Callable[[], bool] = lambda: False
) -> contextlib.AbstractContextManager[Any]:
    """Locks and opens a real arm that has no bridge, without moving it."""
    if rig.franka:
        require_extra("franka", "rig=franka")
        return connect_franka(rig, stop)
    if rig.lerobot:
        require_lerobot("rig=lerobot")
        from robot_rl.envs import lerobot_rig

        return lerobot_rig.connect(rig, task, stop)
    return connect(rig, stop)


def simulator(
    task: TaskSettings, rig: RigSettings, realtime: bool = False, keeps_uncropped: bool = False
) -> "SimRig":
    """A simulated rig in this process."""
    choose_gl_backend()
    from robot_rl.envs.sim.twin import SimRig

    if rig.lerobot is None:
        return SimRig(task, rig, realtime, keeps_uncropped)
    require_lerobot("rig=so101_twin")
    from robot_rl.envs.sim.so101.rig import So101Rig

    return So101Rig(task, rig, realtime, keeps_uncropped)


def _with_leader(rig: Rig, settings: Settings, stack: contextlib.ExitStack) -> Rig:
    if settings.operator.leader is None:
        return rig
    from robot_rl.controllers.lerobot.arm import ServoArm
    from robot_rl.controllers.lerobot.leader import open_leader

    assert isinstance(rig.arm, ServoArm)
    leader = stack.enter_context(open_leader(settings.operator.leader, rig.arm, rig.task))
    return dataclasses.replace(rig, leader=leader)


def _with_scene_camera(rig: Rig) -> Rig:
    from robot_rl.envs.sim.cameras import Canvas, SimCamera

    scene = rig.truth
    assert scene
    camera = SimCamera(scene.model, scene.data, Canvas(scene.model), "overview", _OVERVIEW_PX)
    return dataclasses.replace(
        rig, overviews={} if "overview" in rig.cameras else {"overview": camera}
    )
