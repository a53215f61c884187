"""Settings as plain dicts and lists, to store, send and compare."""

import json
from typing import Any


def as_tree(settings: object) -> dict:
    """A settings dataclass as plain dicts and lists."""
    return json.loads(json.dumps(settings, default=_fields))


def _fields(section: object) -> dict:
    """A sparse section, such as a reset's step, has many keys that it does not use."""
    is_sparse = getattr(section, "is_sparse", False)
    return {key: value for key, value in vars(section).items() if not (is_sparse and value is None)}


def difference(old: object, new: object, key: str) -> str | None:
    """Names the first key at which two trees differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = (difference(old.get(name), new.get(name), f"{key}.{name}") for name in old | new)
        return next(filter(None, found), None)
    return None if old == new else f"{key} is {old!r}, not {new!r}"


def flattened(tree: object, key: str) -> dict[str, Any]:
    """Its values by dotted key. A list of numbers or names is one value."""
    if isinstance(tree, dict) and tree:
        parts = [flattened(value, f"{key}.{name}") for name, value in tree.items()]
    elif isinstance(tree, list) and any(isinstance(item, dict) for item in tree):
        parts = [flattened(item, f"{key}[{index}]") for index, item in enumerate(tree)]
    else:
        return {key: tree}
    return {name: value for part in parts for name, value in part.items()}
