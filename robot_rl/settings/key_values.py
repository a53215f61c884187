"""The list of valid keys, and the parsing of values typed on the command line."""

import re
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from robot_rl.core.errors import InputError, unknown
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.types import bare
from robot_rl.settings.validation import DECIMAL_COMMA, keys

KEY_TYPES = dict(keys(GymSettings)) | dict(keys(Settings))
_LISTS_OF_PATHS = ("reuse", "code")
_MAX_VALUE_CHARACTERS = 4096  # Hydra's parser is slow.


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
