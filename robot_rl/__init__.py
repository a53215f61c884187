"""Teach a robot arm a precise skill in minutes, from its cameras."""

import importlib
from typing import Any

__version__ = "0.1.0"

# The public names, by their modules. Each loads on first use, since some bring JAX or MuJoCo.
_HOMES = {
    "load_policy": "policy",
    "check_arm": "controllers.conformance",
    "Scene": "envs.sim.scenes.scene",
    "Move": "scripting",
    "make_env": "commands.make_env",
    "Observation": "core.episode",
    **dict.fromkeys(("Arm", "ArmState", "Fault", "GripperState"), "core.protocols"),
    **dict.fromkeys(("Pose", "Twist", "Wrench"), "core.geometry"),
    "RobotRlError": "core.errors",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robot_rl' has no attribute {name!r}")
    home = importlib.import_module(f"robot_rl.{_HOMES[name]}")
    return getattr(home, name)
