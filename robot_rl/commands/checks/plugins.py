"""Finds a wrong `_target_` before anything starts. A command imports only the plugins it uses."""

import inspect

from robot_rl.commands.checks.needs import OPERATOR, Need
from robot_rl.core.errors import InputError
from robot_rl.settings import plugins
from robot_rl.settings.plugin_trust import PluginTrust
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings


def require_plugins(needs: Need, settings: AnySettings, trust: PluginTrust) -> None:
    if not needs:
        return
    wanted: dict[str, tuple[plugins.Plugin | None, tuple[str, ...]]] = {}
    checks_demos = isinstance(settings, Settings) and settings.checks_demos
    if Need.BACKBONE in needs or (Need.DEMONSTRATIONS in needs and checks_demos):
        wanted["vision.trunk"] = settings.vision.trunk, plugins.BACKBONE
        for name, methods in plugins.OF_AGENT.items():
            wanted[f"agent.{name}"] = getattr(settings.agent, name), methods
    if isinstance(settings, Settings) and Need.DEVICES in needs:
        task, rig = settings.task, settings.rig
        wanted["task.reward.custom"] = task.reward.custom, plugins.REWARD
        wanted["rig.arm"] = rig.arm, plugins.ARM + ("grip",) * task.gripper
        for name in rig.cameras.keys() & task.cameras:
            wanted[f"rig.cameras.{name}.custom"] = rig.cameras[name].custom, plugins.CAMERA
        if Need.INTERVENTIONS in needs:
            wanted["guide.policy"] = settings.guide.policy, plugins.GUIDE
        if needs & (Need.INTERVENTIONS | Need.TRIALS):
            trust.require("base.custom")  # Its own process imports it.
    exported = ["vision.trunk", "base.custom", *(f"agent.{name}" for name in plugins.FOR_ACTING)]
    for key in (*wanted, "task.id", *exported * (Need.POLICY_EXPORT in needs)):
        trust.require(key)
    plugins.look_in(trust.folders)
    if isinstance(settings, Settings) and needs & (Need.DEVICES | Need.RIG):
        _require_scene(needs, settings, trust)
    for key, (plugin, methods) in wanted.items():
        if plugin:
            plugins.plugin_class(plugin, key, methods)


def _require_scene(needs: Need, settings: Settings, trust: PluginTrust) -> None:
    task, key = settings.task, "task.scene.custom"
    if task.scene.custom is None or settings.rig.real:
        return
    trust.require(key)
    from robot_rl.envs.sim.gl import choose_gl_backend

    choose_gl_backend()
    from robot_rl.envs.sim.scene_errors import has_script
    from robot_rl.envs.sim.scenes.scene import Scene

    kind = plugins.plugin_class(task.scene.custom, key, plugins.SCENE, leading=1)
    if not issubclass(kind, Scene):
        raise InputError(f"{key} must be a subclass of robot_rl.Scene.")
    file = inspect.getfile(kind)
    if bool(task.second_arm) != bool(kind.second_base):
        raise InputError(f"{file}: task.second_arm and the scene's second_base go together.")
    if task.layout.gripper_arms and kind.held_width_m:
        raise InputError(f"{file}: task.gripper needs fingers that move, and it sets held_width_m.")
    if settings.operator.scripted and needs & OPERATOR and not has_script(kind, task):
        raise InputError(
            f"{file}: the scripted operator needs a next_pose method, or with a gripper or two "
            "arms a next_move. Write one, or use operator=keyboard, gamepad or spacemouse."
        )
