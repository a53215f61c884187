"""Checkpoints: one file each, written atomically, with all that the next update depends on."""

import re
from dataclasses import dataclass
from pathlib import Path

from robot_rl.core.bundle import Arrays, Bundle, prefixed, under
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


def save_checkpoint(directory: Path, checkpoint: Checkpoint) -> None:
    facts = dict(vars(checkpoint))
    arrays = prefixed("agent", facts.pop("agent")) | prefixed("head", facts.pop("head"))
    save_bundle(directory / f"{checkpoint.updates:09d}.safetensors", Bundle(arrays, facts))
    for old in checkpoint_files(directory)[:-_KEPT]:
        old.unlink()


def load_latest_checkpoint(directory: Path) -> Checkpoint | None:
    files = checkpoint_files(directory)
    if not files:
        return None
    bundle = load_bundle(files[-1])
    return Checkpoint(under("agent", bundle.arrays), under("head", bundle.arrays), **bundle.facts)


def checkpoint_files(directory: Path) -> list[Path]:
    """Oldest first. A copy under another name is the user's, and is left alone."""
    files = directory.glob("*.safetensors")
    return sorted(file for file in files if re.fullmatch(r"\d{9}", file.stem))
