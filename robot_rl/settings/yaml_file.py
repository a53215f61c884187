"""Reads YAML as people save it: any line ends, a byte order mark, 1e-3 as a number."""

import codecs
import itertools
import re
from pathlib import Path
from typing import Any

import yaml

from robot_rl.core.errors import InputError
from robot_rl.settings.trees import Digits

MAX_FILE_BYTES = 128 * 1024
_MAX_VALUES, _MAX_DEPTH = 20_000, 30  # With aliases expanded.
DECIMAL_COMMA = "Write decimals with a point, not a comma"


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _require_small(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        names = set()
        for key, value in node.value:
            problem = None
            if (name := str(key.value)) in names:
                problem = f"the key '{name}' is repeated"
            if node.flow_style and name.isdigit() and value.value == "":  # As in {force_n: 37,5}.
                problem = f"a comma has cut '{name}' off a number. {DECIMAL_COMMA}"
            if problem:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            names.add(name)
        return super().construct_mapping(node, deep)


def _require_small(root: yaml.Node) -> None:
    """A few lines of aliases can stand for billions of values, or for themselves."""
    pending = [(root, 0)]
    for count, (node, depth) in enumerate(pending):
        if count > _MAX_VALUES or depth > _MAX_DEPTH:
            problem = f"it holds over {_MAX_VALUES:,} values, or nests over {_MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem)
        if isinstance(node, yaml.CollectionNode) and len(pending) <= _MAX_VALUES + 1:
            is_mapping = isinstance(node, yaml.MappingNode)
            children = itertools.chain(*node.value) if is_mapping else node.value
            pending += [(child, depth + 1) for child in children]


def _decimal(loader: yaml.SafeLoader, node: Any) -> int:
    """YAML 1.1 would read 010 as eight."""
    if not node.value.lstrip("+-").isdigit():
        return loader.construct_yaml_int(node)
    number = Digits(node.value)
    number.text = node.value
    return number


_Loader.add_constructor("tag:yaml.org,2002:int", _decimal)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"\d+$"), "0")
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
    "-+.0123456789",
)


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES // 1024} KiB for settings.")
    try:
        tree = yaml.load(_as_text(content), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = "use spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
        raise InputError(f"{file}{line}: {cause}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(tree, dict | None):
        raise InputError(f"{file} must hold keys and values, such as 'seed: 1'.")
    return tree or {}


def _as_text(content: bytes) -> str:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeError:
        text = content.decode("cp1252", errors="replace")
    # Pasted from a web page, the spaces before and after a key can be non-breaking ones.
    return re.sub(r"(?m)^[ \xa0]*(\w+:[ \xa0]*)?", lambda key: key[0].replace("\xa0", " "), text)
