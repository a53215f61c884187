"""Settings as plain dicts and lists, to store, send, merge and compare."""

import json
import re
from collections.abc import Iterator
from typing import Any

Tree = dict[str, Any]


class Digits(int):
    """A whole number that remembers how it was written, in case it is a serial number."""

    text: str


def as_tree(settings: object) -> Tree:
    """A settings dataclass as plain dicts and lists."""
    return json.loads(json.dumps(settings, default=_fields))


def _fields(section: object) -> Tree:
    """A section's fields. A sparse section, such as a reset step, omits those that are unset."""
    is_sparse = getattr(section, "is_sparse", False)
    return {key: value for key, value in vars(section).items() if not (is_sparse and value is None)}


def plain(value: Any) -> Any:
    """A value from YAML as JSON can hold it. Digits with a leading zero become text."""
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Digits):
        return value.text if re.match(r"0\d", value.text) else int(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def value_at(tree: Any, key: str) -> Any:
    """The value of a dotted key, or None if the tree lacks it."""
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree


def merged(base: Tree, layer: Tree) -> Tree:
    """`layer` laid over `base`. OmegaConf's merge would interpret text such as ??? and ${."""
    result = dict(base)
    for name, value in layer.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = merged(base[name], value) if both_sections else value
    return result


def difference(old: object, new: object, key: str) -> str | None:
    """Describes the first key at which two trees differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = (difference(old.get(name), new.get(name), f"{key}.{name}") for name in old | new)
        return next(filter(None, found), None)
    return None if old == new else f"{key} is {old!r}, not {new!r}"


def leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every value that is not a section, with its dotted key."""
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def flattened(tree: object, key: str) -> dict[str, Any]:
    """Like `leaves`, but keeps empty sections, and also looks inside lists of sections."""
    if isinstance(tree, dict) and tree:
        parts = [flattened(value, f"{key}.{name}") for name, value in tree.items()]
    elif isinstance(tree, list) and any(isinstance(item, dict) for item in tree):
        parts = [flattened(item, f"{key}[{index}]") for index, item in enumerate(tree)]
    else:
        return {key: tree}
    return {name: value for part in parts for name, value in part.items()}
