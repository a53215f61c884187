"""Parses what the user gave, in one file or on the command line, into a layer of settings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from robot_rl.core.errors import InputError, require_known_format, unknown
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.types import Count, bare
from robot_rl.settings.trees import Tree, leaves, merged
from robot_rl.settings.validation import DECIMAL_COMMA, keys, validated
from robot_rl.settings.yaml_io import read_yaml

GROUPS = ("task", "rig", "agent", "operator")
STAMPS = ("format_version", "versions")  # What a run's config.yaml holds beside settings.
KEY_TYPES = dict(keys(GymSettings)) | dict(keys(Settings))
_LISTS_OF_PATHS = ("reuse", "code")
_MAX_VALUE_CHARACTERS = 4096  # Hydra's parser is slow.


@dataclass(eq=False)
class Layer:
    tree: Tree
    file: Path | None = None  # None means the command line.
    # By group: a packaged choice to start from, or a file.
    choices: dict[str, str] = field(default_factory=dict)
    is_stored: bool = False  # A run's config.yaml, which has every key whether it matters or not.

    @property
    def source(self) -> str:
        return str(self.file or "the command line")

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()


def line_layer(overrides: Mapping[str, str]) -> Layer:
    """The command line's layer. `overrides` holds the values as they were typed."""
    tree: Tree = {}
    for key, text in overrides.items():
        if key not in GROUPS:
            tree = merged(tree, nested(key, parse_value(key, text, key_type(key))))
    return Layer(tree, choices={group: overrides[group] for group in GROUPS if group in overrides})


def file_layer(file: Path, group: str | None = None) -> Layer:
    """A file's layer. Given as `group=FILE`, it may be a bare section like those in configs/."""
    tree = read_yaml(file)
    version = validated(
        Count, tree.get("format_version", FORMAT_VERSION), f"{file}: format_version"
    )
    require_known_format(version, FORMAT_VERSION, file)
    is_stored, choices = "versions" in tree, {}
    tree = {key: value for key, value in tree.items() if key not in STAMPS}
    try:
        if group and _is_bare(tree, group):
            choices = {group: parent} if (parent := _parent(tree.pop("defaults", []))) else {}
            tree = {group: tree}
        elif own := next((each for each in GROUPS if _is_bare(tree, each)), None):
            raise InputError(f"its keys belong under `{own}:`. Or give the file as {own}=FILE.")
        choices |= {each: tree.pop(each) for each in GROUPS if isinstance(tree.get(each), str)}
        tree = _checked(tree)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if group and not isinstance(tree.get(group), dict):
        advice = " `robot-rl teach` makes such a file." if group == "task" else ""
        raise InputError(f"{file} has no section `{group}:`.{advice}")
    return Layer(tree, file, choices, is_stored)


def is_of_hydra(key: str) -> bool:
    """Whether it is a key of Hydra's own, such as its launcher's."""
    return key.lstrip("+").startswith("hydra")


def key_type(key: str, others: Iterable[str] = ()) -> Any:
    """A key's type. `others` are further valid keys, to suggest if this one is misspelt."""
    for pattern, kind in KEY_TYPES.items():
        # A controller's parameter may have dots in its name; a camera may not.
        name = r"[^.]+" if pattern.startswith("rig.cameras") else ".+"
        if re.fullmatch(re.escape(pattern).replace("NAME", name).replace("ARGUMENT", ".+"), key):
            return kind
    raise unknown("key", key, [*others, *KEY_TYPES], listed=False)


def parse_value(key: str, text: str, kind: Any) -> Any:
    """Parses a value by Hydra's grammar, except that names and paths stay as they were typed."""
    if bare(kind) is str and text != "null":
        return text
    if kind is Any and re.fullmatch(r"0\d+", text):  # A serial number.
        return text
    if key in _LISTS_OF_PATHS and text != "null":
        paths = (path.strip(" '\"") for path in text.removeprefix("[").removesuffix("]").split(","))
        return list(filter(None, paths)) or None
    try:
        override = parse_override(key, text)
    except HydraException:
        if kind is Any:
            return text
        raise InputError(f"cannot read the value in {key}={text}.") from None
    if override.is_sweep_override():
        raise InputError(
            f"{key}={text} gives several values. {DECIMAL_COMMA}, and a list as [a,b]."
        )
    return override.value()


def parse_override(key: str, text: str) -> Override:
    if len(text) > _MAX_VALUE_CHARACTERS:
        raise InputError(
            f"the value of {key} is over the limit of {_MAX_VALUE_CHARACTERS:,} characters."
        )
    try:
        return OverridesParser.create().parse_override(f"{key}={text}")
    except RecursionError:
        raise InputError(f"the value of {key} nests too deeply.") from None


def nested(key: str, value: Any) -> Tree:
    first, _, rest = key.partition(".")
    if first in ("fixed", "fields") and rest:  # These names keep their dots.
        return {first: {rest: value}}
    return {first: nested(rest, value) if rest else value}


def contradiction(one: Tree, other: Tree) -> str | None:
    """The first key to which the two give different values."""
    values = dict(leaves(one))
    return next((key for key, value in leaves(other) if values.get(key, value) != value), None)


def _is_bare(tree: Tree, group: str) -> bool:
    """Whether a file holds the keys of one group, with no heading above them."""
    own = [name for name in tree if f"{group}.{name}" in KEY_TYPES and name not in KEY_TYPES]
    others = [n for n in tree if n != "defaults" and f"{group}.{n}" not in KEY_TYPES]
    return group not in tree and len(own) > len(others)


def _parent(defaults: Any) -> str | None:
    """The packaged choice that a Hydra defaults list names, if any."""
    names = [name for name in defaults if name != "_self_"] if isinstance(defaults, list) else None
    if names is None or len(names) > 1:
        raise InputError("defaults must name one packaged choice, as in [peg_insert, _self_].")
    return str(names[0]) if names else None


def _checked(tree: Tree, prefix: str = "") -> Tree:
    """Checks the keys, and expands dotted ones, except among names that the user chooses."""
    result: Tree = {}
    takes_any_name = prefix and not any(
        key.startswith(prefix) and key[len(prefix) :] not in ("NAME", "ARGUMENT")
        for key in KEY_TYPES
    )
    for name, value in tree.items():
        key_type(key := f"{prefix}{name}")
        value = _checked(value, f"{key}.") if isinstance(value, dict) else value
        entry = {name: value} if takes_any_name else nested(str(name), value)
        if twice := contradiction(result, entry):
            raise InputError(f"{prefix}{twice} is given twice, with different values.")
        result = merged(result, entry)
    return result
