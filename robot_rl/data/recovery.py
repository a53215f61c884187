"""Crash recovery at start-up: restores corrupt models from backups, and deletes partial files."""

from robot_rl.core.errors import Damaged
from robot_rl.core.files import quarantine, remove_partials
from robot_rl.core.log import log
from robot_rl.core.stopping import has_launcher
from robot_rl.data.checkpoints import load_latest_checkpoints, load_own_checkpoints
from robot_rl.data.episode_list import missing_episodes
from robot_rl.data.model_files import restore_models
from robot_rl.data.run_directory import RunDirectory


def recover_run(run: RunDirectory) -> None:
    for directory in (run.episodes_dir, run.checkpoints_dir, run.best_dir):
        remove_partials(directory)
    restore_models(run)
    for directory in (run.checkpoints_dir, run.best_dir):
        load_latest_checkpoints(directory, _quarantine_checkpoint)
    if not has_launcher():  # Under `train`, the launcher has just done this.
        load_own_checkpoints(run, run.checkpoints_dir)
        warn_of_missing_episodes(run)


def warn_of_missing_episodes(run: RunDirectory) -> None:
    if missing := [*missing_episodes(run.episodes_dir), *missing_episodes(run.prior_dir)]:
        more = f" {len(missing) - 1} more are missing: see `info verify=true`." * (len(missing) > 1)
        log(f"Warning: {missing[0]}{more}")


def _quarantine_checkpoint(error: Damaged) -> None:
    assert error.path
    log(
        f"Warning: {error} It is moved to {quarantine(error.path)}. Training goes on from the "
        "checkpoint before it, or else from the episodes."
    )
