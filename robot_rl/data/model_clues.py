"""Checks a model file against the rest of the run, where the manifest has no checksum for it."""

import contextlib
import filecmp
import math
from pathlib import Path

from robot_rl.core.errors import Damaged
from robot_rl.core.files import read_json
from robot_rl.data.episode_store import episode_files
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings import FORMAT_VERSION


def mismatch_with_run(run: RunDirectory, file: Path, copy: Path) -> str | None:
    """Says why `copy`, the file or its backup, does not belong to this run, or returns None."""
    try:
        found = read_json(copy, FORMAT_VERSION, True) if file.suffix == ".json" else None
        state_dict = None if found is not None else load_state_dict(copy)
    except Damaged:
        return "it does not match its checksum"
    if file == run.encoder_file and state_dict:
        return _encoder_mismatch(run, state_dict.sha256())
    if file == run.classifier_report_file:
        return None
    backup = run.backup_of(file)
    if _is_of_another_run(run) and backup.exists():
        return None if _are_same(copy, backup) else "it was trained on another run's episodes"
    if state_dict:
        return (
            None if _is_reported(run, state_dict.metadata) else "it is not the one in report.json"
        )
    # The backup's scores belong to the backup's classifier, which may be an older one.
    model = run.classifier_file
    is_stale = copy == backup and not _are_same(model, run.backup_of(model))
    return "it is of an earlier classifier" if is_stale else None


def _encoder_mismatch(run: RunDirectory, sha256: str) -> str | None:
    """Checks the encoder against the cache, whose folders are named after it, or its backup."""
    used = {folder.name.partition("-")[0] for folder in run.cache_dir.glob("*-*")}
    if used and (run.has_checkpoints() or run.classifier_file.exists()):
        return None if sha256[:16] in used else "it did not make this run's features"
    backup = run.backup_of(run.encoder_file)
    with contextlib.suppress(Damaged):
        if load_state_dict(run.encoder_file).sha256() != load_state_dict(backup).sha256():
            return f"it differs from {backup}, and either may be right: delete the wrong one"
    return None


def _report(run: RunDirectory) -> dict:
    with contextlib.suppress(Damaged):
        return read_json(run.classifier_report_file, FORMAT_VERSION, verify=True)
    return {}


def _is_of_another_run(run: RunDirectory) -> bool:
    trained_on = {name for names in _report(run).get("split", {}).values() for name in names}
    return bool(trained_on) and trained_on.isdisjoint(episode_files(run.episodes_dir))


def _is_reported(run: RunDirectory, metadata: dict) -> bool:
    """Whether the classifier's metadata agrees with report.json. True if there is no report."""
    if "threshold" not in (report := _report(run)):
        return True
    threshold = (1 + math.tanh(metadata.get("threshold_logit", math.nan) / 2)) / 2
    is_close = math.isclose(threshold, report["threshold"], abs_tol=1e-5)
    return is_close and metadata.get("confirm_frames") == report["confirm_frames"]


def _are_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and filecmp.cmp(one, other, shallow=False)
