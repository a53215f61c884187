"""What the rest of a run says of a model for which it has no checksum."""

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


def doubt(run: RunDirectory, file: Path, copy: Path) -> str | None:
    """Why `copy`, which is the file or its spare, is not the run's own."""
    try:
        found = read_json(copy, FORMAT_VERSION, True) if file.suffix == ".json" else None
        state_dict = None if found is not None else load_state_dict(copy)
    except Damaged:
        return "it does not match its checksum"
    if file == run.encoder_file and state_dict:
        return _doubt_of_encoder(run, state_dict.sha256())
    if file == run.classifier_report_file:
        return None
    spare = run.backup_of(file)
    if _is_of_another_run(run) and spare.exists():
        return None if _are_same(copy, spare) else "it was trained on another run's episodes"
    if state_dict:
        return (
            None if _is_reported(run, state_dict.metadata) else "it is not the one in report.json"
        )
    # The spare scores go with the spare classifier, which may be older than the one in use.
    model = run.classifier_file
    is_stale = copy == spare and not _are_same(model, run.backup_of(model))
    return "it is of an earlier classifier" if is_stale else None


def _doubt_of_encoder(run: RunDirectory, sha256: str) -> str | None:
    """The cache's folders are named after the encoder that filled them."""
    used = {folder.name.partition("-")[0] for folder in run.cache_dir.glob("*-*")}
    if used and (run.has_checkpoints() or run.classifier_file.exists()):
        return None if sha256[:16] in used else "it did not make this run's features"
    spare = run.backup_of(run.encoder_file)
    with contextlib.suppress(Damaged):
        if load_state_dict(run.encoder_file).sha256() != load_state_dict(spare).sha256():
            return f"it differs from {spare}, and either may be right: delete the wrong one"
    return None


def _report(run: RunDirectory) -> dict:
    with contextlib.suppress(Damaged):
        return read_json(run.classifier_report_file, FORMAT_VERSION, verify=True)
    return {}


def _is_of_another_run(run: RunDirectory) -> bool:
    taught = {name for names in _report(run).get("split", {}).values() for name in names}
    return bool(taught) and taught.isdisjoint(episode_files(run.episodes_dir))


def _is_reported(run: RunDirectory, metadata: dict) -> bool:
    """With no report to go by, it is taken to be."""
    if "threshold" not in (report := _report(run)):
        return True
    threshold = (1 + math.tanh(metadata.get("threshold_logit", math.nan) / 2)) / 2
    is_close = math.isclose(threshold, report["threshold"], abs_tol=1e-5)
    return is_close and metadata.get("confirm_frames") == report["confirm_frames"]


def _are_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and filecmp.cmp(one, other, shallow=False)
