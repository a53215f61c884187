"""The twin's scene for each `task.scene.name`, and what its scripted operator knows."""

from typing import NamedTuple

from robot_rl.envs.sim.scenes.bins import BinsScene
from robot_rl.envs.sim.scenes.cable import CableScene
from robot_rl.envs.sim.scenes.clutter import ClutteredPegScene
from robot_rl.envs.sim.scenes.handover import HandoverScene
from robot_rl.envs.sim.scenes.pcb import PcbScene
from robot_rl.envs.sim.scenes.peg import PegScene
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


class Entry(NamedTuple):
    scene: type[Scene]
    skill: type[Skill]


SUITE: dict[SceneName, Entry] = {
    "peg_insert": Entry(PegScene, PegSkill),
    "peg_insert_cluttered": Entry(ClutteredPegScene, PegSkill),
    "pcb_insert": Entry(PcbScene, PcbSkill),
    "cable_route": Entry(CableScene, CableSkill),
    "usb_pick_insert": Entry(UsbScene, UsbSkill),
    "object_relocate": Entry(BinsScene, BinsSkill),
    "handover": Entry(HandoverScene, HandoverSkill),
}


def make_scene(settings: SceneSettings) -> Scene:
    if settings.custom:
        return plugins.build(settings.custom, "task.scene.custom", plugins.SCENE, settings)
    return SUITE[settings.name].scene(settings)


def skill_for(settings: SceneSettings) -> type[Skill]:
    return FollowingSkill if settings.custom else SUITE[settings.name].skill
