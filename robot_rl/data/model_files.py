"""Checks, backs up and restores the files of a run's encoder and classifier."""

import contextlib
import filecmp
import hashlib
import math
from collections.abc import Iterator
from pathlib import Path

from robot_rl.core.errors import Damaged, Missing, argument
from robot_rl.core.files import read_json, write_atomically
from robot_rl.core.log import log
from robot_rl.data.checkpoint_files import newest_metadata
from robot_rl.data.episode_store import episode_files
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.trees import value_at


def needed_models(run: RunDirectory) -> list[Path]:
    """The model files that other files of the run depend on."""
    config, is_trained = run.stored_tree(), run.has_checkpoints()
    is_gym = value_at(config, "task.name") == "gym"  # With no cameras, it has no encoder.
    is_read = is_trained and (not is_gym or listed_sha256(run, run.encoder_file))
    needs_encoder = is_read or run.has_had(run.encoder_file) or run.classifier_file.exists()
    files = [run.encoder_file] if needs_encoder else []
    if value_at(config, "task.reward.classifier") and (
        is_trained or run.has_had(run.classifier_file)
    ):
        files += [run.classifier_file, run.scores_file]
    return files


def restore_models(run: RunDirectory, *only: Path) -> None:
    """Restores each needed model that is missing or changed. Raises `Damaged` if it cannot."""
    for file in (files := needed_models(run)):
        if file in (only or files):
            _restore(run, file)
    if run.classifier_file in (only or files):
        with contextlib.suppress(Damaged):  # Nothing depends on the report.
            _restore(run, run.classifier_report_file)


def listed_sha256(run: RunDirectory, file: Path) -> str | None:
    sha256 = run.manifest.load().sha256.get(run.name_of(file))
    if sha256 is None and file == run.encoder_file:
        return value_at(newest_metadata(run.checkpoints_dir), "basis.encoder_sha256")
    return sha256


def model_fault(run: RunDirectory, file: Path) -> Damaged | None:
    if (cause := _flaw(run, file, file)) is None:
        return None
    advice = _advice(run, file)
    return Damaged(file, cause, advice) if file.exists() else Missing(file, advice)


@contextlib.contextmanager
def replacing_models(run: RunDirectory, *files: Path) -> Iterator[None]:
    """Records the checksums of the model files that the block writes, and backs them up."""
    with run.manifest.editing() as manifest:
        yield
        manifest.sha256 |= {run.name_of(file): _sha256(file.read_bytes()) for file in files}
    if run.backup_of(run.encoder_file).exists():
        keep_backups(run, *files)


def keep_backups(run: RunDirectory, *only: Path) -> None:
    """Backs up each model file that passes its check, and records its checksum."""
    files = run.encoder_file, run.classifier_file, run.scores_file, run.classifier_report_file
    with run.manifest.editing() as manifest:
        for file in [file for file in only or files if _flaw(run, file, file) is None]:
            content, backup, name = file.read_bytes(), run.backup_of(file), run.name_of(file)
            if not backup.exists() or backup.read_bytes() != content:
                if backup.exists() and name not in manifest.sha256:  # Keep it: it may be right.
                    _move(backup, run.backup_dir)
                write_atomically(backup, content)
            manifest.sha256[name] = _sha256(content)


def _restore(run: RunDirectory, file: Path) -> None:
    if (fault := model_fault(run, file)) is None:
        return
    if not (backup := run.backup_of(file)).exists():
        raise fault
    try:
        with run.manifest.editing():  # This waits for a `classifier` that is replacing it.
            if (cause := _flaw(run, file, file)) is None:
                return
            if _flaw(run, file, backup):
                raise fault
            moved = _move(file, run.damaged_dir / "models") if file.exists() else None
            write_atomically(file, backup.read_bytes())
    except OSError as error:
        raise Damaged(file, f"it cannot be restored from {backup}: {error.strerror}") from None
    kept = f" What was there is kept as {moved}." if moved else ""
    log(f"Warning: {file} is restored from {backup}, since {cause}.{kept}")


def _flaw(run: RunDirectory, file: Path, copy: Path) -> str | None:
    """Says why `copy` cannot serve as the run's `file`, or returns None."""
    if not copy.is_file():
        return "it is missing"
    if (sha256 := listed_sha256(run, file)) is None:
        return _mismatch_with_run(run, file, copy)
    return None if _sha256(copy.read_bytes()) == sha256 else "it is not the file that this run made"


def _advice(run: RunDirectory, file: Path) -> str:
    if _flaw(run, file, backup := run.backup_of(file)) is None:
        return f" A command that needs it restores it from {backup}."
    retrain = f"run `robot-rl classifier {argument('run', run.path)}`"
    if file != run.encoder_file:
        return f" No backup matches. Put the original back, or {retrain}."
    made = [str(path) for path in (file, backup, run.checkpoints_dir) if path.exists()]
    steps = [f"delete {' and '.join(made)}"] if made else []
    steps.append(retrain if run.classifier_file.exists() else "train again")
    return (
        " No backup matches, and the run's models read its features. Put the original back. Or, to "
        f"learn anew from the episodes, {', and '.join(steps)}."
    )


def _move(file: Path, folder: Path) -> Path:
    """Moves the file into the folder, with its checksum in its name so that nothing is lost."""
    folder.mkdir(parents=True, exist_ok=True)
    return file.replace(folder / f"{file.stem}-{_sha256(file.read_bytes())[:8]}{file.suffix}")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _mismatch_with_run(run: RunDirectory, file: Path, copy: Path) -> str | None:
    """Says why `copy`, the file or its backup, does not belong to this run, or returns None.

    It goes by the run's other files, for when the manifest has no checksum of this one.
    """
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
        return _report_mismatch(run, state_dict.metadata)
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


def _report_mismatch(run: RunDirectory, metadata: dict) -> str | None:
    """Checks the classifier's metadata against report.json, if there is one."""
    if "threshold" not in (report := _report(run)):
        return None
    threshold = (1 + math.tanh(metadata.get("threshold_logit", math.nan) / 2)) / 2
    is_close = math.isclose(threshold, report["threshold"], abs_tol=1e-5)
    agrees = is_close and metadata.get("confirm_frames") == report["confirm_frames"]
    return None if agrees else "it is not the one in report.json"


def _are_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and filecmp.cmp(one, other, shallow=False)
