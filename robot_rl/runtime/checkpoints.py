"""Checkpoints: one file each, written atomically, with all that the next update depends on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robot_rl.core.bundle import Arrays, Bundle, by_direction, joined, prefixed, under
from robot_rl.core.episode import Direction
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.log import say
from robot_rl.data.bundle_file import load_bundle, save_bundle
from robot_rl.data.run_directory import RunDirectory

_KEPT = 3


@dataclass(frozen=True, eq=False)
class Checkpoint:
    agent: Arrays
    head: Arrays
    updates: int
    learned_steps: int  # The online steps whose updates are done.
    episodes: list[str] | int  # Those in replay: their ids, or how many from the oldest.
    head_fitted_at_steps: int
    head_error_m: float | None  # The median on held-out demonstrations, at the first fit.
    owed_steps: int | None = None  # Of those episodes, the steps whose updates are still to do.
    recent_successes: int = 0  # Unaided, in the last episodes of practice. It picks the best.


Checkpoints = dict[Direction, Checkpoint]


def total_updates(checkpoints: Checkpoints | None) -> int:
    return sum(checkpoint.updates for checkpoint in (checkpoints or {}).values())


def recent_successes(checkpoints: Checkpoints | None) -> int:
    return sum(checkpoint.recent_successes for checkpoint in (checkpoints or {}).values())


def save_checkpoints(directory: Path, checkpoints: Checkpoints, kept: int = _KEPT) -> None:
    bundles = {}
    for direction, checkpoint in checkpoints.items():
        facts = dict(vars(checkpoint))
        arrays = prefixed("agent", facts.pop("agent")) | prefixed("head", facts.pop("head"))
        bundles[direction] = Bundle(arrays, facts)
    path = directory / f"{total_updates(checkpoints):09d}.safetensors"
    save_bundle(path, joined(bundles))
    for old in [file for file in checkpoint_files(directory) if file != path][::-1][kept - 1 :]:
        old.unlink()


def _warn(error: Damaged) -> None:
    say(f"Warning: {error} The checkpoint before it is used, if there is one.")


def load_latest_checkpoints(
    directory: Path, on_damage: Callable[[Damaged], None] = _warn
) -> Checkpoints | None:
    """The newest that is whole."""
    for file in reversed(checkpoint_files(directory)):
        try:
            bundles = by_direction(load_bundle(file))
        except Damaged as error:
            if not file.exists() and file not in checkpoint_files(directory):
                return load_latest_checkpoints(directory, on_damage)  # A live learner replaced it.
            on_damage(error)
            continue
        return {
            way: Checkpoint(under("agent", own.arrays), under("head", own.arrays), **own.facts)
            for way, own in bundles.items()
        }
    return None


def require_checkpoints(run: RunDirectory, best: bool = False) -> Checkpoints:
    if checkpoints := load_latest_checkpoints(run.best_dir if best else run.checkpoints_dir):
        return checkpoints
    if best and checkpoint_files(run.checkpoints_dir):
        raise InputError(f"{run.path} keeps no best checkpoint. Leave checkpoint= out.")
    raise InputError(f"{run.path} has no checkpoint. Run `robot-rl train run={run.path}`.")


def checkpoint_files(directory: Path) -> list[Path]:
    """Oldest first. A copy under another name is the user's, and is left alone."""
    files = directory.glob("*.safetensors")
    return sorted(file for file in files if re.fullmatch(r"\d{9}", file.stem))
