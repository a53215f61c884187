"""A stored run's plugins run only once this user has named them.

Runs are passed around, and a `_target_` in one is code. What a user names in a file or on the
command line is remembered in their own home, never in the run.
"""

import contextlib
import hashlib
import json
import os
import shlex
import site
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robot_rl.core.errors import InputError
from robot_rl.settings.plugins import TARGET
from robot_rl.settings.trees import Tree, as_tree, leaves

if TYPE_CHECKING:  # Loading a policy needs neither.
    from robot_rl.settings.layers import Layer
    from robot_rl.settings.schema.gym import AnySettings


class PluginTrust:
    def __init__(
        self, settings: "AnySettings", layers: "list[Layer]", stored: Tree, is_checked: bool = False
    ) -> None:
        """Remembers what `layers` name. `stored` is what the run's config.yaml said."""
        self._is_checked = is_checked
        self._plugins, self._folders = dict(_plugins(as_tree(settings))), list(settings.code or ())
        given = {key: value for layer in layers for key, value in leaves(layer.tree)}
        named = [str(Path(path).expanduser().absolute()) for path in given.get("code") or ()]
        with_plugins = [layer for layer in layers if any(_plugins(layer.tree))]
        beside = [str(layer.folder.absolute()) for layer in with_plugins]
        self._named: list[Any] = [folder for folder in self._folders if folder in named + beside]
        earlier = dict(_plugins(stored))
        for key, plugin in self._plugins.items():
            is_named = f"{key}.{TARGET}" in given or key in given
            is_in_named_folder = named and PathFinder.find_spec(_package(plugin), named)
            # Where only an argument changes, the user has given that too.
            if is_named or is_in_named_folder or self._is_trusted(earlier.get(key)):
                self._named.append(plugin)
        for each in self._named:
            with contextlib.suppress(OSError):  # With no home folder, it must be named each time.
                _trust_file(each).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                _trust_file(each).touch()

    @property
    def folders(self) -> list[str]:
        """The folders of `code` that may be added to Python's path."""
        return [folder for folder in self._folders if self._is_trusted(folder)]

    def require(self, key: str) -> None:
        """Refuses the plugin at `key`, if there is one, unless the user has named it."""
        if (plugin := self._plugins.get(key)) is None:
            return
        untrusted = [folder for folder in self._folders if not self._is_trusted(folder)]
        holders = [f for f in self._folders if PathFinder.find_spec(_package(plugin), [f])]
        if self._is_trusted(plugin) and not (holders and holders[0] in untrusted):
            return
        name = plugin if isinstance(plugin, str) else plugin[TARGET]
        word = f"{key}={name}" if isinstance(plugin, str) else f"{key}.{TARGET}={name}"
        word = f"code=[{','.join(self._folders)}]" if holders else word
        raise InputError(
            f"the run's config.yaml would run code that you have not named: {key} is "
            f"{json.dumps(plugin)}{f', in {holders[0]}' if holders else ''}. If you trust it, give "
            f"{shlex.quote(word)} once{'' if holders else ', with code=FOLDER if it has moved'}."
        )

    def _is_trusted(self, named: Any) -> bool:
        is_own = named in self._named or self._is_checked
        return named is not None and (is_own or os.path.exists(_trust_file(named)))  # noqa: PTH110


def require_own_class(plugin: Tree, policy_folder: Path, argument: str, named: str | None) -> None:
    """Refuses a policy's class, unless the user named it or put it on Python's path.

    Being in an installed package is not enough, since some installed classes can do harm.
    `argument` is the one of `load_policy` that names it.
    """
    if named == plugin[TARGET] or os.path.exists(_trust_file(plugin)):  # noqa: PTH110
        return
    spec = PathFinder.find_spec(_package(plugin))
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    others = [Path(folder).resolve() for folder in (str(policy_folder), *installed)]
    if spec and spec.origin and not any(map(Path(spec.origin).resolve().is_relative_to, others)):
        return
    part = "backbone" if argument == "trunk" else argument
    raise InputError(
        f"{policy_folder} would run code that you have not named: its {part} is "
        f"{json.dumps(plugin)}. If you trust it, put its module on Python's path and give "
        f"load_policy {argument}={plugin[TARGET]!r}."
    )


def _plugins(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each section with a `_target_`, and Gymnasium's `module:Id`, with its dotted key."""
    for name, value in tree.items():
        key = f"{prefix}{name}"
        is_plugin = isinstance(value, dict) and TARGET in value
        if is_plugin or (key == "task.id" and ":" in str(value)):
            yield key, value
        elif isinstance(value, dict):
            yield from _plugins(value, f"{key}.")


def _package(plugin: Any) -> str:
    name = plugin if isinstance(plugin, str) else plugin[TARGET]
    return name.partition(":")[0].partition(".")[0]


def _trust_file(named: Any) -> Path:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    digest = hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()
    return home / "robot-rl" / "plugins" / digest
