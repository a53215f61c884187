"""Checks for optional dependencies."""

import importlib.util

from robot_rl.core.errors import InputError

_MODULES = {"lerobot": ("pyarrow", "av"), "sweeps": ("submitit",), "wandb": ("wandb",)}


def is_installed(module: str) -> bool:
    # A plain folder of that name, such as the one that wandb creates, has no origin.
    spec = importlib.util.find_spec(module)
    return bool(spec and spec.origin)


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(is_installed, _MODULES[extra])):
        raise InputError(
            f"{purpose} needs {' and '.join(_MODULES[extra])}: pip install 'robot-rl[{extra}]'"
        )
