"""Checks, backs up and restores the files of a run's encoder and classifier."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from robot_rl.core.errors import Damaged, Missing, argument
from robot_rl.core.files import write_atomically
from robot_rl.core.log import log
from robot_rl.data.checkpoint_files import newest_metadata
from robot_rl.data.model_clues import mismatch_with_run
from robot_rl.data.run_directory import RunDirectory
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
        return mismatch_with_run(run, file, copy)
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
