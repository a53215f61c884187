"""Libraries that only some users install."""

import importlib.util

from robot_rl.core.errors import InputError

_MODULES = {"lerobot": ("pyarrow", "av"), "wandb": ("wandb",)}


def require_extra(extra: str, purpose: str) -> None:
    # A mere folder of that name, as wandb leaves one, has no origin.
    specs = map(importlib.util.find_spec, _MODULES[extra])
    if not all(spec and spec.origin for spec in specs):
        raise InputError(
            f"{purpose} needs {' and '.join(_MODULES[extra])}: pip install 'robot-rl[{extra}]'"
        )
