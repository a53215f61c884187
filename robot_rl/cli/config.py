"""Composes settings: the packaged defaults or a run's own, then a file, then overrides."""

import copy
import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import hydra
from omegaconf import OmegaConf

from robot_rl.cli.key_values import key_type, parse_value
from robot_rl.cli.validation import keys, validated
from robot_rl.cli.yaml_file import read_yaml
from robot_rl.core.errors import InputError, require_known_format, unknown
from robot_rl.core.gym_settings import GYM, AnySettings, GymSettings
from robot_rl.core.parts import TARGET
from robot_rl.core.settings import Settings
from robot_rl.core.task_settings import TaskSettings
from robot_rl.data.run_directory import FORMAT_VERSION

GROUPS = ("task", "rig", "agent", "operator")
STAMPS = ("format_version", "versions")  # What a run's config.yaml holds beside settings.
_AS_IN_GYM = {"pace": "fast", "operator": "none"}  # True of every such run, so they may be given.
Tree = dict[str, Any]


def compose(
    overrides: Mapping[str, str], file: Path | None = None, base: Tree | None = None
) -> Settings:
    """For where only a robot's task will do."""
    if isinstance(settings := compose_any(overrides, file, base), GymSettings):
        raise InputError("that is for a robot's task, and not for task=gym.")
    return settings


def compose_any(
    overrides: Mapping[str, str], file: Path | None = None, base: Tree | None = None
) -> AnySettings:
    """`overrides` holds values as they were typed. `base` stands in for the defaults."""
    tree = copy.deepcopy(base or _packaged())
    from_file, files = _read(file) if file else {}, [file] if file else []
    from_line: Tree = {}
    for key, text in overrides.items():
        if key not in GROUPS:
            from_line = _merged(from_line, _nested(key, parse_value(key, text, key_type(key))))
    # Groups go first, so that the order of the words on the line does not matter.
    for group in GROUPS:
        named_in_file = from_file.pop(group) if isinstance(from_file.get(group), str) else None
        if group == "task" and _is_gym(from_file):
            named_in_file = GYM
        if (name := overrides.get(group, named_in_file)) is None:
            continue
        if group in ("task", "rig") and is_task_file(name):
            folder = file.parent if file and group not in overrides else Path()
            files.append(folder / Path(name).expanduser())
            tree = _with_section(tree, group, _read_section(files[-1], group))
        elif name != _AS_IN_GYM.get(group) or not _is_gym(tree):
            tree = _with_section(tree, group, _chosen(group, name, _is_gym(tree)))
    for layer in (from_file, from_line):
        if "robot_minutes" in layer:
            tree["steps"] = None  # The budget given last wins.
        tree = _merged(tree, layer)
    if "robot_minutes" in from_line and from_line.get("steps") is not None:
        raise InputError("give robot_minutes= or steps=, not both.")
    try:
        settings = settings_from(tree)
    except InputError as error:
        on_line = any(key in str(error) for key in overrides if key not in GROUPS)
        for source in () if on_line else files:
            if any(re.search(rf"\b{section}\b", str(error)) for section in _read(source)):
                raise InputError(f"{source}: {error}") from None
        raise
    folders = [str(source.parent) for source in files if _names_code(_read(source))]
    return _with_absolute_paths(settings, folders + ["."] * _names_code(from_line))


def settings_from(tree: Tree) -> AnySettings:
    if not _is_gym(tree):
        return validated(Settings, tree)
    tree = {key: value for key, value in tree.items() if _AS_IN_GYM.get(key, ...) != value}
    if others := sorted(tree.keys() - dict(keys(GymSettings)).keys()):
        raise InputError(f"task=gym takes no {others[0]}. Its keys are in configs/gym.")
    return validated(GymSettings, tree)


def _is_gym(tree: Tree) -> bool:
    return isinstance(task := tree.get("task"), dict) and task.get("name") == GYM


def _chosen(group: str, name: str, is_gym: bool) -> Tree:
    if is_gym and group in ("rig", "operator"):
        raise InputError(f"task=gym takes no {group}. Its keys are in configs/gym.")
    is_own = is_gym and group == "agent"
    if name not in (names := choices("gym/agent" if is_own else group)):
        raise unknown(f"{group} for task=gym" if is_own else group, name, names)
    if name == GYM:
        return _packaged(of_gym=True)["task"]
    return _packaged(f"{group}={name}", of_gym=is_own)[group]


def _with_section(tree: Tree, group: str, section: Tree) -> Tree:
    """A robot's task and Gymnasium's have few keys in common."""
    new = tree | {group: section}
    if _is_gym(new) == _is_gym(tree):
        return new
    shared = {key: tree[key] for key in ("seed", "imported", "wandb", "code") if key in tree}
    return _packaged(of_gym=_is_gym(new)) | shared | {group: section}


def _names_code(tree: Any) -> bool:
    """By a `_target_`, or by Gymnasium's `module:Id`."""
    if not isinstance(tree, dict):
        return False
    return TARGET in tree or ":" in str(tree.get("id")) or any(map(_names_code, tree.values()))


def _with_absolute_paths(settings: Any, more_code: list[str]) -> AnySettings:
    """The run remembers them, and may be resumed from another directory."""

    def absolute(path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())

    code = tuple(dict.fromkeys(map(absolute, [*(settings.code or ()), *more_code]))) or None
    vision = replace(settings.vision, weights=absolute(settings.vision.weights))
    settings = replace(settings, code=code, vision=vision)
    if isinstance(settings, GymSettings):
        return settings
    link, rig = settings.link, settings.rig
    if rig.bridge:
        rig = replace(rig, bridge=replace(rig.bridge, keys=absolute(rig.bridge.keys)))
    link = replace(link, keys=absolute(link.keys))
    reuse = settings.reuse and tuple(map(absolute, settings.reuse))
    return replace(settings, link=link, rig=rig, init=absolute(settings.init), reuse=reuse)


def is_task_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def choices(group: str) -> list[str]:
    files = (resources.files("robot_rl.configs") / group).iterdir()
    names = [file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml")]
    return sorted(names) + [GYM] * (group == "task")


@functools.cache
def _packaged(*group_choices: str, of_gym: bool = False) -> Any:
    module = "robot_rl.configs.gym" if of_gym else "robot_rl.configs"
    with hydra.initialize_config_module(module, version_base="1.3"):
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


def _read_section(file: Path, group: str) -> Tree:
    """What a task leaves out is as in the default one, and a rig as in the one that it names."""
    if not isinstance(section := _read(file).get(group), dict):
        advice = " `robot-rl teach` makes such a file." if group == "task" else ""
        raise InputError(f"{file} has no section `{group}:`.{advice}")
    if group == "rig" and section.get("name") not in choices("rig"):
        names = ", ".join(choices("rig"))
        raise InputError(f"{file}: rig.name must be the rig to start from, one of {names}.")
    if group == "rig" or section.get("name") == GYM:
        return _merged(_chosen(group, section["name"], is_gym=False), section)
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
    if first in ("fixed", "fields") and rest:  # These names keep their dots.
        return {first: {rest: value}}
    return {first: _nested(rest, value) if rest else value}


def _merged(base: Tree, layer: Tree) -> Tree:
    result = dict(base)
    for name, value in layer.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = _merged(base[name], value) if both_sections else value
    return result
