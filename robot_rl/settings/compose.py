"""Composes settings from defaults or a stored run, group choices, files and the command line."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from robot_rl.core.errors import InputError, unknown
from robot_rl.core.log import log
from robot_rl.settings import packaged
from robot_rl.settings.layers import GROUPS, Layer, contradiction, file_layer, line_layer
from robot_rl.settings.plugins import TARGET
from robot_rl.settings.schema.gym import AUTO, GYM, AnySettings, GymSettings
from robot_rl.settings.schema.lerobot import PACKAGED_URDF
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import Tree, leaves, merged, value_at
from robot_rl.settings.validation import keys, validated
from robot_rl.settings.workspace import given_corners

_AS_IN_GYM = {"pace": "fast", "operator": "none"}  # True of every such run, so they may be given.
_IDENTITY = ("name", "method", "real")  # The keys that say which choice a group's section holds.
# With a gripper, a key under `agent.gripper` takes the place of each of these.
_GRIPPER_KEYS = {
    "agent.imitation_weight": "imitation_weight",
    "agent.target_entropy": "target_entropy",
    "agent.pretrain_updates": "pretrain_updates",
    "agent.keypoints.focus": "focus",
    "agent.keypoints.readings": "readings",
}


class Composed(NamedTuple):
    settings: AnySettings
    layers: list[Layer]  # What the user gave. Later ones win.


def compose(overrides: Mapping[str, str], *files: Path) -> Settings:
    """Composes the settings of a robot's task, and refuses task=gym."""
    if isinstance(settings := composed(overrides, *files).settings, GymSettings):
        raise InputError("that is for a robot's task, and not for task=gym.")
    return settings


def composed(overrides: Mapping[str, str], *files: Path, base: Tree | None = None) -> Composed:
    """Lays `files`, then `overrides` (values as typed), over `base` or the packaged defaults."""
    line = line_layer(overrides)
    if "robot_minutes" in line.tree and line.tree.get("steps") is not None:
        raise InputError("give robot_minutes= or steps=, not both.")
    layers = [*map(file_layer, files), line]
    own_files = _group_files(layers)
    layers = [*dict.fromkeys(own_files.values()), *layers]
    tree = base or packaged.defaults()
    # Groups go first, so that the order of the arguments does not matter.
    for group in GROUPS:
        tree = _with_choice(tree, group, layers, own_files.get(group))
    _require_agreement(list(own_files.values()))
    for layer in layers:
        tree = merged(tree, {"steps": None} if "robot_minutes" in layer.tree else {})
        tree = merged(tree, layer.tree)
    is_tuned = any("agent" in layer.tree for layer in layers if not layer.is_stored)
    if is_tuned and _is_gym(tree) and value_at(tree, "agent.name") == AUTO:
        tree = merged(tree, {"agent": {"name": "sac"}})  # `auto` has sac's values.
    try:
        settings = settings_from(tree)
        if isinstance(settings, Settings):
            settings = settings_from(merged(tree, _for_gripper(settings, layers)))
    except InputError as error:
        file = _file_at_fault(str(error), layers)
        raise InputError(f"{file}: {error}" if file else str(error)) from None
    if isinstance(settings, Settings):
        settings = replace(settings, given_corners=given_corners(settings, layers))
    folders = [str(layer.folder) for layer in layers if _names_code(layer.tree)]
    return Composed(_with_absolute_paths(settings, folders), layers)


def settings_from(tree: Tree) -> AnySettings:
    if not _is_gym(tree):
        return validated(Settings, tree)
    tree = {key: value for key, value in tree.items() if _AS_IN_GYM.get(key, ...) != value}
    if others := sorted(tree.keys() - dict(keys(GymSettings)).keys()):
        raise InputError(f"task=gym takes no {others[0]}. Its keys are in configs/gym.")
    return validated(GymSettings, tree)


def is_yaml_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _group_files(layers: list[Layer]) -> dict[str, Layer]:
    """By group, the file that was chosen in place of a packaged one."""
    found = {}
    for group in GROUPS:
        layer = next((each for each in reversed(layers) if group in each.choices), None)
        if layer and is_yaml_file(name := layer.choices[group]):
            found[group] = file_layer(layer.folder / Path(name).expanduser(), group)
    return found


def _with_choice(tree: Tree, group: str, layers: list[Layer], own_file: Layer | None) -> Tree:
    """Starts a group's section from the packaged choice that the last layer names."""
    is_gym = _is_gym(tree)
    # Of the files chosen for groups, this group's own takes precedence.
    ranked = sorted(layers, key=lambda layer: layer is own_file or group in layer.choices)
    named = {layer: name for layer in ranked if (name := _named(layer, group, is_gym))}
    if own_file and own_file not in named:
        if group != "task":
            names = ", ".join(packaged.choices(group, is_gym))
            raise InputError(
                f"{own_file.file}: {group}.name must be the {group} to start from, one of {names}."
            )
        named[own_file] = packaged.defaults()["task"]["name"]
    if not named:
        return tree
    chooser = layers[-1] if layers[-1] in named else list(named)[-1]
    name = named[chooser]
    for layer in (layer for layer in named if named[layer] != name):
        if layer.tree.pop(group, None):
            log(
                f"{layer.source}: its section `{group}:` is for {named[layer]}, and is left out, "
                f"since {chooser.source} chooses another {group}."
            )
    if is_gym and name == _AS_IN_GYM.get(group):
        return tree
    section = packaged.section(group, name, is_gym)
    # Naming the choice that a run already has must not reset that run's keys.
    if not own_file and all(tree[group].get(key) == section.get(key) for key in _IDENTITY):
        return tree
    new = tree | {group: section}
    if _is_gym(new) != is_gym:  # A robot's task and Gymnasium's have few keys in common.
        shared = {key: tree[key] for key in ("seed", "imported", "wandb", "code") if key in tree}
        return packaged.defaults(not is_gym) | shared | {group: section}
    if corners := tree.get("given_corners"):
        new["given_corners"] = [key for key in corners if not key.startswith(group)] or None
    return new


def _named(layer: Layer, group: str, is_gym: bool) -> str | None:
    """The packaged choice that a layer asks for: by `group=NAME`, or by `group.name`."""
    section, chosen = layer.tree.get(group), layer.choices.get(group)
    label = section.get("name") if isinstance(section, dict) else None
    names = packaged.choices(group, is_gym)
    if layer.file is None and chosen and label in names and label != chosen:
        raise InputError(f"{group}={chosen} and {group}.name={label} contradict each other.")
    if chosen and not is_yaml_file(chosen):
        return chosen
    if label in names:
        return label
    # A task of the user's own has a name of its own, and a stored run has all the keys.
    if label is None or group == "task" or layer.is_stored:
        return None
    if group == "rig" and layer.file:
        raise InputError(
            f"{layer.file}: rig.name must be the rig to start from, one of {', '.join(names)}."
        )
    where = f"{layer.file}: " if layer.file else ""
    raise InputError(f"{where}{unknown(f'{group}.name', str(label), names)}")


def _require_agreement(own_files: list[Layer]) -> None:
    """Refuses group files that contradict each other, since they have no order of precedence."""
    for index, layer in enumerate(own_files):
        for other in own_files[:index]:
            if key := contradiction(other.tree, layer.tree):
                raise InputError(
                    f"{other.file} and {layer.file} give {key} different values. Keep one, or "
                    "give the file that should win as --config."
                )


def _for_gripper(settings: Settings, layers: list[Layer]) -> Tree:
    """The values under `agent.gripper` that follow from the general keys that were given."""
    if not settings.task.layout.gripper_arms:
        return {}
    own: Tree = {}
    for layer in (layer for layer in layers if not layer.is_stored):
        given = dict(leaves(layer.tree))
        own |= {name: given[key] for key, name in _GRIPPER_KEYS.items() if key in given}
        if "agent.imitation_weight" in given and settings.agent.imitation_weight == 0:
            own["toggle_imitation_weight"] = 0
        own |= layer.tree.get("agent", {}).get("gripper", {})
    return {"agent": {"gripper": own}}


def _file_at_fault(message: str, layers: list[Layer]) -> Path | None:
    """The file of the last layer that gives a key in the message, or else gives its section."""
    for layer in reversed(layers):
        if any(key in message for key, _ in leaves(layer.tree)):
            return layer.file
    for layer in layers:
        if layer.file and any(re.search(rf"\b{name}\b", message) for name in layer.tree):
            return layer.file
    return None


def _is_gym(tree: Tree) -> bool:
    return isinstance(task := tree.get("task"), dict) and task.get("name") == GYM


def _names_code(tree: Any) -> bool:
    """Whether a tree names code to import, by a `_target_` or by Gymnasium's `module:Id`."""
    if not isinstance(tree, dict):
        return False
    return TARGET in tree or ":" in str(tree.get("id")) or any(map(_names_code, tree.values()))


def _with_absolute_paths(settings: Any, more_code: list[str]) -> AnySettings:
    """Makes every path absolute, since a run may be resumed from another directory."""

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
    if rig.lerobot and rig.lerobot.urdf != PACKAGED_URDF:
        rig = replace(rig, lerobot=replace(rig.lerobot, urdf=absolute(rig.lerobot.urdf)))
    link = replace(link, keys=absolute(link.keys))
    reuse = settings.reuse and tuple(map(absolute, settings.reuse))
    # LeRobot's `last` is a link, which further training would move.
    base = replace(
        settings.base, path=(path := absolute(settings.base.path)) and os.path.realpath(path)
    )
    init = absolute(settings.init)
    return replace(settings, link=link, rig=rig, init=init, reuse=reuse, base=base)
