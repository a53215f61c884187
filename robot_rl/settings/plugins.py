"""Plugins: a user's own classes, named in the settings by `_target_`."""

import importlib
import inspect
import re
import reprlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from robot_rl.core.errors import InputError
from robot_rl.settings.trees import plain

TARGET = "_target_"
# The methods that each kind of plugin must have.
ARM = ("read", "command", "hold", "recover", "use_gains")
CAMERA = ("read",)
GUIDE = BASE = ("act",)
REWARD = ("succeeded",)
SCENE = ("furnish", "shuffle", "succeeded")
BACKBONE = ("__call__",)
OF_AGENT = {  # By their keys under `agent`.
    "encoder": ("init", "__call__"),
    "extra_loss": ("init", "__call__"),
    "custom": ("init", "update", "act"),
}
FOR_ACTING = ("encoder", "custom")  # Those of the agent's that a policy needs.
folders: list[str] = []  # Where this process looks for plugins, besides the installed packages.


class Arguments(dict[str, Any]):
    """Keyword arguments for code of the user's, which are passed on unchecked."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        def convert(values: dict) -> Arguments:
            if cls is Plugin and not re.fullmatch(r"\w+(\.\w+)+", str(values.get(TARGET))):
                raise PydanticCustomError("target", "")
            return cls(plain(values))

        return core_schema.no_info_after_validator_function(convert, core_schema.dict_schema())


class Plugin(Arguments):
    """`_target_` is `module.Class`. The other keys are its constructor's arguments."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if name != TARGET}


def look_in(more: Iterable[str]) -> None:
    """Adds folders to the end of Python's path, so that a user's `signal.py` hides no module."""
    folders.extend(folder for folder in more if folder not in folders)
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def plugin_class(plugin: Plugin, key: str, methods: Iterable[str], leading: int = 0) -> Any:
    """Imports and checks a plugin's class. `leading` counts the positional arguments we pass."""
    module_name, _, name = plugin[TARGET].rpartition(".")
    named = f"{key}.{TARGET} is {plugin[TARGET]}"
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and module_name.startswith(str(error.name)):
            places = ", ".join([*folders, "the installed packages"])
            raise InputError(
                f"{named}, and there is no module {module_name} in {places}. Name its folder "
                "with code=FOLDER."
            ) from None
        raise InputError(f"{named}, and importing that fails: {error!r}.") from None
    if not inspect.isclass(kind := getattr(module, name, None)):
        raise InputError(f"{named}, and {getattr(module, '__file__', module)} has no class {name}.")
    abstract = getattr(kind, "__abstractmethods__", ())
    missing = [m for m in methods if m in abstract or not any(m in vars(k) for k in kind.__mro__)]
    if missing:
        raise InputError(f"{named}, which lacks these methods: {', '.join(missing)}.")
    try:
        inspect.signature(kind).bind(*[None] * leading, **plugin.arguments)
    except TypeError as error:
        raise InputError(f"{named}, which does not take the keys beside it: {error}.") from None
    return kind


def build(plugin: Plugin, key: str, methods: Iterable[str], *leading: object) -> Any:
    return plugin_class(plugin, key, methods, len(leading))(*leading, **plugin.arguments)


def true_or_false(answer: Any, key: str) -> bool:
    """Checks what a plugin's `succeeded` returned. `bool` would take NaN or 0.01 for true."""
    value = np.asarray(answer, dtype=object).ravel()
    if len(value) != 1 or value[0] not in (True, False):
        raise InputError(
            f"{key}: succeeded() must return True or False, and returned {reprlib.repr(answer)}. "
            "Compare a score with a threshold of your own."
        )
    return bool(value[0])
