"""Settings as YAML that reads back the same."""

import yaml


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quotes text such as 1e3, which this library would leave to be read as a number."""
        looks_numeric = text.startswith(tuple("+-.0123456789"))
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if looks_numeric else None)

    def represent_row(self, row: list) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, list | dict) for item in row)
        return self.represent_sequence("tag:yaml.org,2002:seq", row, flow_style=is_flat)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_row)


def as_yaml(tree: dict) -> bytes:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100).encode()
