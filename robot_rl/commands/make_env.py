"""`robot_rl.make_env`: any task file as a Gymnasium environment, in the simulator."""

import os

import gymnasium
from gymnasium.envs.registration import EnvSpec

from robot_rl.commands.checks.needs import Need
from robot_rl.commands.checks.plugins import require_plugins
from robot_rl.commands.checks.rig import require_allowed
from robot_rl.commands.checks.size_limits import require_within_limits
from robot_rl.core.errors import InputError
from robot_rl.settings.compose import composed
from robot_rl.settings.plugin_trust import PluginTrust
from robot_rl.settings.schema.root import Settings


def make_env(
    task: str | os.PathLike[str], *keys: str, render_mode: str | None = None
) -> gymnasium.Env:
    """`task` is a file or a packaged task's name, and each of `keys` is KEY=VALUE."""
    if odd := [key for key in keys if "=" not in key]:
        raise InputError(f"'{odd[0]}' is not of the form key=value.")
    given = composed({"task": os.fspath(task)} | dict(key.split("=", 1) for key in keys))
    if not isinstance(settings := given.settings, Settings):
        raise InputError("make_env is for a robot's task. For task=gym, use gymnasium.make.")
    needs = Need.RIG | Need.SIMULATOR
    require_within_limits(settings)
    require_allowed("make_env", needs, settings, os.fspath(task))
    require_plugins(needs, settings, PluginTrust(*given, {}))
    entry_point = "robot_rl.envs.registration:simulated"
    spec = EnvSpec("RobotRL/Task-v0", entry_point, kwargs={"settings": settings})
    return gymnasium.make(spec, render_mode=render_mode)
