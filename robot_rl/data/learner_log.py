"""The learner's figures after each episode, a line of JSON each, for the console to plot."""

import contextlib
import json
from pathlib import Path


def log_learning(path: Path, learned_steps: int, value: float) -> None:
    with path.open("a") as file:
        file.write(json.dumps({"learned_steps": learned_steps, "value": value}) + "\n")


def logged_values(path: Path) -> dict[int, float]:
    """By learned steps, in order. A resumed run's lines replace those that it redid."""
    values = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, LookupError, TypeError):  # A kill can cut a line.
            entry = json.loads(line)
            values[int(entry["learned_steps"])] = float(entry["value"])
    return dict(sorted(values.items()))
