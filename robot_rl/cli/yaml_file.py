"""Reads YAML as people save it: any line ends, a byte order mark, 1e-3 as a number."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from robot_rl.core.errors import InputError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                problem = f"the key '{key.value}' is repeated"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class Digits(int):
    """A whole number that remembers how it was written, in case it is a serial number."""

    text: str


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
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    try:
        tree = yaml.load(_as_text(content), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = "use spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
        raise InputError(f"{file}{line}: {cause}.") from None
    except (yaml.YAMLError, ValueError) as error:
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
