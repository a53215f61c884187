"""Checks for optional dependencies."""

import importlib.util
import platform
import sys

from robot_rl.core.errors import InputError

_MODULES = {
    "franka": ("franky",),
    "lerobot": ("pyarrow",),
    "lerobot-arms": ("lerobot", "pinocchio"),
    "sweeps": ("submitit",),
    "wandb": ("wandb",),
}


def is_installed(module: str) -> bool:
    # A plain folder of that name, such as the one that wandb creates, has no origin.
    spec = importlib.util.find_spec(module)
    return bool(spec and spec.origin)


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(is_installed, _MODULES[extra])):
        raise InputError(
            f"{purpose} needs {' and '.join(_MODULES[extra])}: pip install 'robot-rl[{extra}]'"
        )


def require_lerobot(purpose: str) -> None:
    if sys.version_info < (3, 12):
        raise InputError(
            f"{purpose} needs LeRobot, which needs Python 3.12 or later, and this is "
            f"{platform.python_version()}. With such a one, pip install 'robot-rl[lerobot-arms]'"
        )
    require_extra("lerobot-arms", purpose)
