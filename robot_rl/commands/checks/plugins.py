"""Finds a wrong `_target_` before anything starts. A command imports only the parts it uses."""

from robot_rl.core.errors import InputError
from robot_rl.settings import plugins
from robot_rl.settings.plugin_trust import PluginTrust
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings

_DRIVING = ("demo", "record", "train", "actor", "eval", "teach", "doctor", "rollouts")
_SEEING = ("demo", "classifier", "train", "learner", "actor", "eval", "rollouts")
_NO_PARTS = ("info", "console", "import", "bridge", "keys", "completion")
_PRACTISING = ("demo", "train", "actor")


def require_plugins(command: str, settings: AnySettings, trust: PluginTrust) -> None:
    if command in _NO_PARTS:
        return
    wanted: dict[str, tuple[plugins.Plugin | None, tuple[str, ...]]] = {}
    if command in _SEEING:
        wanted["vision.trunk"] = settings.vision.trunk, plugins.BACKBONE
    if not isinstance(settings, GymSettings) and command in _DRIVING:
        task, rig = settings.task, settings.rig
        wanted["task.reward.custom"] = task.reward.custom, plugins.REWARD
        wanted["rig.arm"] = rig.arm, plugins.ARM + ("grip",) * task.gripper
        for name in rig.cameras.keys() & task.cameras:
            wanted[f"rig.cameras.{name}.custom"] = rig.cameras[name].custom, plugins.CAMERA
        if command in _PRACTISING:
            wanted["guide.policy"] = settings.guide.policy, plugins.GUIDE
    # An exported policy imports its trunk when it is loaded.
    for key in (*wanted, "task.id", *["vision.trunk"] * (command == "export")):
        trust.require(key)
    plugins.look_in(trust.folders)
    if isinstance(settings, Settings) and command in (*_DRIVING, "twin"):
        _require_scene(command, settings, trust)
    for key, (part, methods) in wanted.items():
        if part:
            plugins.plugin_class(part, key, methods)


def _require_scene(command: str, settings: Settings, trust: PluginTrust) -> None:
    task, key = settings.task, "task.scene.custom"
    if task.scene.custom is None or settings.rig.real:
        return
    trust.require(key)
    from robot_rl.envs.sim.gl import choose_gl_backend

    choose_gl_backend()
    from robot_rl.envs.sim.scenes.scene import Scene

    kind = plugins.plugin_class(task.scene.custom, key, plugins.SCENE, leading=1)
    if not issubclass(kind, Scene):
        raise InputError(f"{key} must be a subclass of robot_rl.Scene.")
    if task.second_arm:
        raise InputError(f"{key} has one arm, so task.second_arm must be null.")
    if task.gripper and kind.held_width_m:
        raise InputError(f"task.gripper needs fingers that move, and {key} sets held_width_m.")
    can_lead = kind.next_pose is not Scene.next_pose and not task.gripper
    if settings.operator.scripted and command in (*_PRACTISING, "record") and not can_lead:
        raise InputError(
            f"the scripted operator needs a next_pose method in {key}, and works no gripper "
            "there. Use operator=keyboard, gamepad or spacemouse."
        )
