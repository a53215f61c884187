"""The packaged tasks: the scene of each."""

from robot_rl.envs.sim.scene_errors import guarded_scene
from robot_rl.envs.sim.scenes.bins import BinsScene
from robot_rl.envs.sim.scenes.cable import CableScene
from robot_rl.envs.sim.scenes.clutter import ClutteredPegScene
from robot_rl.envs.sim.scenes.flip import FlipScene
from robot_rl.envs.sim.scenes.handover import HandoverScene
from robot_rl.envs.sim.scenes.pcb import PcbScene
from robot_rl.envs.sim.scenes.peg import PegScene
from robot_rl.envs.sim.scenes.puck import PuckScene
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.scenes.usb import UsbScene
from robot_rl.settings import plugins
from robot_rl.settings.schema.task import SceneName, SceneSettings

SUITE: dict[SceneName, type[Scene]] = {
    "peg_insert": PegScene,
    "peg_insert_cluttered": ClutteredPegScene,
    "pcb_insert": PcbScene,
    "cable_route": CableScene,
    "push_puck": PuckScene,
    "usb_pick_insert": UsbScene,
    "object_relocate": BinsScene,
    "handover": HandoverScene,
    "object_flip": FlipScene,
}


def make_scene(settings: SceneSettings) -> Scene:
    if custom := settings.custom:
        kind = plugins.plugin_class(custom, "task.scene.custom", plugins.SCENE, leading=1)
        return guarded_scene(kind, settings, **custom.arguments)
    return SUITE[settings.name](settings)
