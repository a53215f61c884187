"""Reads a user's YAML file, and writes settings as YAML that reads back the same."""

import itertools
import re
from pathlib import Path
from typing import Any

import yaml

from robot_rl.core.errors import InputError
from robot_rl.settings.trees import Digits, Tree
from robot_rl.settings.validation import DECIMAL_COMMA

MAX_FILE_BYTES = 128 * 1024
_MAX_VALUES, _MAX_DEPTH = 20_000, 30  # With aliases expanded.
_NON_BREAKING_SPACE = re.compile(rb" *(\w+: *)?\xc2\xa0")  # Beside a key, as web pages paste them.


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does (010 is ten, 1e-3 is a number), and refuses likely slips."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Checks the size first, since a few aliases can expand to billions of values."""
        pending = [(node, 0)]
        for each, depth in pending:
            if isinstance(each, yaml.CollectionNode):
                is_mapping = isinstance(each, yaml.MappingNode)
                children = itertools.chain(*each.value) if is_mapping else each.value
                pending += [(child, depth + 1) for child in children]
            if len(pending) > _MAX_VALUES or depth > _MAX_DEPTH:
                problem = f"it holds over {_MAX_VALUES:,} values, or nests over {_MAX_DEPTH} deep"
                raise yaml.MarkedYAMLError(problem=problem)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        names = set()
        for key, value in node.value:
            problem = f"the key '{name}' is repeated" if (name := str(key.value)) in names else None
            if node.flow_style and name.isdigit() and value.value == "":  # As in {force_n: 37,5}.
                problem = f"a comma has cut '{name}' off a number. {DECIMAL_COMMA}"
            if problem:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            names.add(name)
        return super().construct_mapping(node, deep)

    def construct_digits(self, node: Any) -> int:
        if not node.value.lstrip("+-").isdigit():
            return self.construct_yaml_int(node)
        number = Digits(node.value)
        number.text = node.value
        return number


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quotes text such as 1e3, which would otherwise be read back as a number."""
        looks_numeric = text.startswith(tuple("+-.0123456789"))
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if looks_numeric else None)

    def represent_items(self, items: list) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_digits)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"\d+$"), "0")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _FLOAT, "-+.0123456789")
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def read_yaml(file: Path) -> Tree:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES // 1024} KiB for settings.")
    for number, text in enumerate(content.splitlines(), 1):
        if _NON_BREAKING_SPACE.match(text):
            raise InputError(f"{file}, line {number}: use plain spaces, not non-breaking ones.")
    try:
        tree = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = "use spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
        raise InputError(f"{file}{line}: {cause}.") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{file} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(tree, dict | None):
        raise InputError(f"{file} must hold keys and values, such as 'seed: 1'.")
    return tree or {}


def as_yaml(tree: Tree) -> bytes:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100).encode()
