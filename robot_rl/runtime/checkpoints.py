"""Checkpoints: one file each, written atomically, with all that the next update depends on."""

import re
from dataclasses import dataclass
from pathlib import Path

from robot_rl.core.bundle import Arrays, Bundle, by_direction, joined, prefixed, under
from robot_rl.core.episode import Direction
from robot_rl.data.bundle_file import load_bundle, save_bundle

_KEPT = 3


@dataclass(frozen=True, eq=False)
class Checkpoint:
    agent: Arrays
    head: Arrays
    updates: int
    learned_steps: int  # The online steps whose updates are done.
    episodes: int  # How many of the run's episodes, from the oldest, are in replay.
    head_fitted_at_steps: int
    head_error_m: float | None  # The median on held-out demonstrations, at the first fit.


Checkpoints = dict[Direction, Checkpoint]


def total_updates(checkpoints: Checkpoints | None) -> int:
    return sum(checkpoint.updates for checkpoint in (checkpoints or {}).values())


def save_checkpoints(directory: Path, checkpoints: Checkpoints) -> None:
    bundles = {}
    for direction, checkpoint in checkpoints.items():
        facts = dict(vars(checkpoint))
        arrays = prefixed("agent", facts.pop("agent")) | prefixed("head", facts.pop("head"))
        bundles[direction] = Bundle(arrays, facts)
    save_bundle(directory / f"{total_updates(checkpoints):09d}.safetensors", joined(bundles))
    for old in checkpoint_files(directory)[:-_KEPT]:
        old.unlink()


def load_latest_checkpoints(directory: Path) -> Checkpoints | None:
    files = checkpoint_files(directory)
    if not files:
        return None
    return {
        direction: Checkpoint(under("agent", own.arrays), under("head", own.arrays), **own.facts)
        for direction, own in by_direction(load_bundle(files[-1])).items()
    }


def checkpoint_files(directory: Path) -> list[Path]:
    """Oldest first. A copy under another name is the user's, and is left alone."""
    files = directory.glob("*.safetensors")
    return sorted(file for file in files if re.fullmatch(r"\d{9}", file.stem))
