"""Composes settings: the packaged defaults or a run's own, then a file, then overrides."""

import copy
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf

from robot_rl.cli.validation import keys, validated
from robot_rl.cli.yaml_file import read_yaml
from robot_rl.core.errors import InputError, require_known_format, unknown
from robot_rl.core.settings import Settings
from robot_rl.core.task_settings import TaskSettings
from robot_rl.data.run_directory import FORMAT_VERSION

GROUPS = ("task", "rig", "agent", "operator")
STAMPS = ("format_version", "versions")  # What a run's config.yaml holds beside settings.
_KEY_TYPES = dict(keys(Settings))
Tree = dict[str, Any]


def compose(
    overrides: Mapping[str, str], file: Path | None = None, base: Tree | None = None
) -> Settings:
    """`overrides` holds values as they were typed. `base` stands in for the defaults."""
    tree = copy.deepcopy(base or _packaged())
    from_file = _read(file) if file else {}
    from_line: Tree = {}
    for key, text in overrides.items():
        if key not in GROUPS:
            from_line = _merged(from_line, _nested(key, parse_value(key, text, key_type(key))))
    # Groups go first, so that the order of the words on the line does not matter.
    for group in GROUPS:
        named_in_file = from_file.pop(group) if isinstance(from_file.get(group), str) else None
        if (name := overrides.get(group, named_in_file)) is None:
            continue
        if group == "task" and is_task_file(name):
            tree["task"] = _read_task(Path(name).expanduser())
        elif name in choices(group):
            tree[group] = _packaged(f"{group}={name}")[group]
        else:
            raise unknown(group, name, choices(group))
    for layer in (from_file, from_line):
        if "robot_minutes" in layer:
            tree["steps"] = None  # The budget given last wins.
        tree = _merged(tree, layer)
    if "robot_minutes" in from_line and from_line.get("steps") is not None:
        raise InputError("give robot_minutes= or steps=, not both.")
    try:
        settings = validated(Settings, tree)
    except InputError as error:
        in_file = any(f"{section}." in str(error) for section in from_file)
        on_line = any(key in str(error) for key in overrides if key not in GROUPS)
        raise InputError(f"{file}: {error}" if in_file and not on_line else str(error)) from None
    return _with_absolute_paths(settings)


def _with_absolute_paths(settings: Settings) -> Settings:
    """The run remembers them, and may be resumed from another directory."""

    def absolute(path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())

    vision, link, rig = settings.vision, settings.link, settings.rig
    if rig.bridge:
        rig = replace(rig, bridge=replace(rig.bridge, keys=absolute(rig.bridge.keys)))
    vision = replace(vision, weights=absolute(vision.weights))
    link = replace(link, keys=absolute(link.keys))
    reuse = settings.reuse and tuple(str(absolute(path)) for path in settings.reuse)
    init = absolute(settings.init)
    return replace(settings, vision=vision, link=link, rig=rig, init=init, reuse=reuse)


def is_task_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def choices(group: str) -> list[str]:
    files = (resources.files("robot_rl.configs") / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def key_type(key: str, others: Iterable[str] = ()) -> Any:
    """`others` are further valid keys, to suggest if this one is misspelt."""
    for pattern, kind in _KEY_TYPES.items():
        # A controller's parameter may have dots in its name; a camera may not.
        name = r"[^.]+" if pattern.startswith("rig.cameras") else ".+"
        if re.fullmatch(re.escape(pattern).replace("NAME", name), key):
            return kind
    raise unknown("key", key, [*others, *_KEY_TYPES], listed=False)


def parse_value(key: str, text: str, kind: Any) -> Any:
    """By Hydra's grammar, except that names and paths stay as they were typed."""
    if kind in (str, str | None) and text != "null":
        return text
    if key == "reuse" and text != "null":
        paths = (path.strip(" '\"") for path in text.removeprefix("[").removesuffix("]").split(","))
        return list(filter(None, paths)) or None
    try:
        override = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException:
        raise InputError(f"cannot read the value in {key}={text}.") from None
    if override.is_sweep_override():
        raise InputError(f"{key}={text} gives several values. Write a list as [a,b].")
    return override.value()


@functools.cache
def _packaged(*group_choices: str) -> Any:
    with hydra.initialize_config_module("robot_rl.configs", version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", list(group_choices)), resolve=True)


def _read(file: Path) -> Tree:
    tree = read_yaml(file)
    version = validated(int, tree.get("format_version", FORMAT_VERSION), f"{file}: format_version")
    require_known_format(version, FORMAT_VERSION, file)
    for stamp in STAMPS:  # So that a run's config.yaml can be reused.
        tree.pop(stamp, None)
    try:
        _require_known_keys(tree)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return tree


def _read_task(file: Path) -> Tree:
    """Its `task` section. What that leaves out is as in the default task."""
    section = _read(file).get("task")
    if not isinstance(section, dict):
        raise InputError(f"{file} has no section `task:`. `robot-rl teach` makes such a file.")
    task = _merged(_packaged()["task"], section)
    try:
        validated(TaskSettings, task, "task")
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return task


def _require_known_keys(tree: Tree, prefix: str = "") -> None:
    for name, value in tree.items():
        key_type(key := f"{prefix}{name}")
        if isinstance(value, dict):
            _require_known_keys(value, f"{key}.")


def _nested(key: str, value: Any) -> Tree:
    first, _, rest = key.partition(".")
    if first == "fixed" and rest:  # A controller's parameter keeps its dots.
        return {first: {rest: value}}
    return {first: _nested(rest, value) if rest else value}


def _merged(base: Tree, layer: Tree) -> Tree:
    result = dict(base)
    for name, value in layer.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = _merged(base[name], value) if both_sections else value
    return result
