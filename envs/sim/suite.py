"""The packaged tasks: each one's scene, and the skill of its scripted operator."""

from robot_rl.envs.sim.scenes.bins import BinsScene
from robot_rl.envs.sim.scenes.cable import CableScene
from robot_rl.envs.sim.scenes.clutter import ClutteredPegScene
from robot_rl.envs.sim.scenes.handover import HandoverScene
from robot_rl.envs.sim.scenes.pcb import PcbScene
from robot_rl.envs.sim.scenes.peg import PegScene
from robot_rl.envs.sim.scenes.puck import PuckScene
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.scenes.usb import UsbScene
from robot_rl.envs.sim.scripted.bins import BinsSkill
from robot_rl.envs.sim.scripted.cable import CableSkill
from robot_rl.envs.sim.scripted.following import FollowingSkill
from robot_rl.envs.sim.scripted.handover import HandoverSkill
from robot_rl.envs.sim.scripted.insertion import PcbSkill, PegSkill
from robot_rl.envs.sim.scripted.skill import Skill
from robot_rl.envs.sim.scripted.usb import UsbSkill
from robot_rl.settings import plugins
from robot_rl.settings.schema.task import SceneName, SceneSettings

SUITE: dict[SceneName, tuple[type[Scene], type[Skill]]] = {
    "peg_insert": (PegScene, PegSkill),
    "peg_insert_cluttered": (ClutteredPegScene, PegSkill),
    "pcb_insert": (PcbScene, PcbSkill),
    "cable_route": (CableScene, CableSkill),
    "push_puck": (PuckScene, FollowingSkill),
    "usb_pick_insert": (UsbScene, UsbSkill),
    "object_relocate": (BinsScene, BinsSkill),
    "handover": (HandoverScene, HandoverSkill),
}


def make_scene(settings: SceneSettings) -> Scene:
    if settings.custom:
        return plugins.build(settings.custom, "task.scene.custom", plugins.SCENE, settings)
    scene_class, _ = SUITE[settings.name]
    return scene_class(settings)


def skill_for(settings: SceneSettings) -> type[Skill]:
    return FollowingSkill if settings.custom else SUITE[settings.name][1]
