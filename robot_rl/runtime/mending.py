"""What a run's writer puts right before it starts: damaged models, and the litter of kills."""

from collections.abc import Callable
from pathlib import Path

from robot_rl.core.errors import Damaged
from robot_rl.core.files import read_json, remove_partials, set_aside, write_atomically
from robot_rl.core.log import say
from robot_rl.data import verdicts
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.run_directory import RunDirectory
from robot_rl.runtime.checkpoints import load_latest_checkpoints


def mend(run: RunDirectory) -> None:
    for directory in (run.episodes_dir, run.checkpoints_dir, run.best_dir, run.spare_dir):
        remove_partials(directory)
    for file, load in _with_spares(run).items():
        spare = run.spare_dir / file.name
        if file.exists() and not _is_whole(file, load) and _is_whole(spare, load):
            write_atomically(file, spare.read_bytes())
            say(f"Warning: {file} was damaged, and is restored from {spare}.")
    for directory in (run.checkpoints_dir, run.best_dir):
        load_latest_checkpoints(directory, _set_checkpoint_aside)


def keep_spares(run: RunDirectory) -> None:
    """Of the small files that checkpoints depend on, and that the episodes cannot give back."""
    for file, load in _with_spares(run).items():
        if _is_whole(file, load):
            write_atomically(run.spare_dir / file.name, file.read_bytes())


def _with_spares(run: RunDirectory) -> dict[Path, Callable[[Path], object]]:
    return {
        run.encoder_file: load_bundle,
        run.classifier_file: load_bundle,
        run.scores_file: lambda file: read_json(file, verdicts.FORMAT_VERSION),
    }


def _is_whole(file: Path, load: Callable[[Path], object]) -> bool:
    try:
        load(file)
    except Damaged:
        return False
    return True


def _set_checkpoint_aside(error: Damaged) -> None:
    assert error.path
    say(
        f"Warning: {error} It is set aside as {set_aside(error.path)}. Training goes on from the "
        "checkpoint before it, or else from the episodes."
    )
