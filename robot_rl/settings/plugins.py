"""A user's own class, named in the settings by `_target_`."""

import importlib
import inspect
import reprlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError

TARGET = "_target_"
# The methods that each kind of part must have.
ARM = ("read", "command", "hold", "recover", "use_gains")
CAMERA = ("read",)
GUIDE = ("act",)
REWARD = ("succeeded",)
SCENE = ("furnish", "shuffle", "succeeded")
BACKBONE = ("__call__",)
folders: list[str] = []  # Where this process looks for them, beside the installed packages.


class Arguments(dict[str, Any]):
    """Plain values by name, which are handed on unchecked."""


class Plugin(Arguments):
    """`_target_` is `module.Class`. The other keys are its constructor's arguments."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if name != TARGET}


def look_in(more: Iterable[str]) -> None:
    """Last, so that a user's `signal.py` hides nothing."""
    folders.extend(folder for folder in more if folder not in folders)
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def plugin_class(part: Plugin, key: str, methods: Iterable[str], leading: int = 0) -> Any:
    """Checks it without making one. We pass the `leading` arguments."""
    module_name, _, name = part[TARGET].rpartition(".")
    said = f"{key}.{TARGET} is {part[TARGET]}"
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and module_name.startswith(str(error.name)):
            places = ", ".join([*folders, "the installed packages"])
            raise InputError(
                f"{said}, and there is no module {module_name} in {places}. Name its folder "
                "with code=FOLDER."
            ) from None
        raise InputError(f"{said}, and importing that fails: {error!r}.") from None
    if not inspect.isclass(kind := getattr(module, name, None)):
        raise InputError(f"{said}, and {getattr(module, '__file__', module)} has no class {name}.")
    unwritten = getattr(kind, "__abstractmethods__", ())
    missing = [m for m in methods if m in unwritten or not any(m in vars(k) for k in kind.__mro__)]
    if missing:
        raise InputError(f"{said}, which lacks these methods: {', '.join(missing)}.")
    try:
        inspect.signature(kind).bind(*[None] * leading, **part.arguments)
    except TypeError as error:
        raise InputError(f"{said}, which does not take the keys beside it: {error}.") from None
    return kind


def build(part: Plugin, key: str, methods: Iterable[str], *leading: object) -> Any:
    return plugin_class(part, key, methods, len(leading))(*leading, **part.arguments)


def true_or_false(answer: Any, key: str) -> bool:
    """What a part's `succeeded` returned. `bool` would take NaN, or a score of 0.01, for true."""
    value = np.asarray(answer, dtype=object).ravel()
    if len(value) != 1 or value[0] not in (True, False):
        raise InputError(
            f"{key}: succeeded() must return True or False, and returned {reprlib.repr(answer)}. "
            "Compare a score with a threshold of your own."
        )
    return bool(value[0])
