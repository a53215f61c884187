"""`import`: adds another tool's episodes to a run, either all of them or none."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from robot_rl.core.errors import InputError, argument
from robot_rl.core.extras import require_extra
from robot_rl.core.log import log
from robot_rl.core.stopping import StopRequest
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import write_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import action_mismatch, imported_episodes
from robot_rl.data.external.recorded import Imported, ImportRequest
from robot_rl.data.external.serl.reader import pickle_files, read_serl
from robot_rl.data.imports import record_import
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings

_LOG_EVERY_STEPS = 5000


def import_into(
    run: RunDirectory, settings: AnySettings, source: Path, request: ImportRequest
) -> dict[str, Any]:
    kind, episodes = _open_source(source, request)
    with _undone_on_failure(run), run.writing():
        shutil.rmtree(run.importing_dir, ignore_errors=True)  # Left by a killed import.
        try:
            run.importing_dir.mkdir()
            store, staged = EpisodeStore(run.episodes_dir), EpisodeStore(run.importing_dir)
            found = _stage(episodes, store, staged, Disk(run.path, settings.min_free_mb))
            if not (found["episodes"] or found["already_there"]):
                raise InputError(f"{source} holds no steps.")
            if unknown := {*request.leave_out} - request.left_out:
                raise InputError(
                    f"{source} has no camera or column {min(unknown)}, which leave_out names. "
                    f"It has {', '.join([*found['cameras'], *found['fields']])}."
                )
            if isinstance(settings, Settings):
                _warn_of_actions(staged, settings, request)
            with StopRequest():
                run.remember(settings)
                if staged:
                    record_import(run, source, staged.paths)
                store.take_over(staged)
        finally:
            shutil.rmtree(run.importing_dir, ignore_errors=True)
    for warning in request.warnings:
        log(f"Warning: {warning}")
    return {"format": kind, **found, "warnings": list(request.warnings)}


def _open_source(source: Path, request: ImportRequest) -> tuple[str, Iterator[Imported]]:
    if not (source.is_dir() or source.is_file()):
        raise InputError(f"there is no file or folder at source={source}.")
    if (source / "meta" / "info.json").is_file():
        if request.frames:
            raise InputError("frames= is for a classifier's pickle, and this is LeRobot's format.")
        require_extra("lerobot", "reading a LeRobot data set")
        from robot_rl.data.external.lerobot.reader import read_lerobot

        return "lerobot", read_lerobot(source, request)
    if not (files := pickle_files(source)):
        inner = min(source.rglob("meta/info.json"), default=None)
        raise InputError(
            f"{source} is neither a LeRobot data set (no meta/info.json) nor a folder with "
            "SERL's .pkl files. "
            + (f"Give {argument('source', inner.parents[1])}." if inner else "Is it all there?")
        )
    if request.all_succeeded:
        raise InputError("all_succeeded is for a LeRobot data set. A pickle has its own rewards.")
    return "serl", (each for file in files for each in read_serl(file, request))


def _stage(
    episodes: Iterator[Imported], store: EpisodeStore, staged: EpisodeStore, disk: Disk
) -> dict[str, Any]:
    counts = Counter(episodes=0, steps=0, successes=0, classifier_frames=0, already_there=0)
    cameras: set[str] = set()
    fields: dict[str, int] = {}
    action_sizes = set()
    for episode, shows_success in episodes:
        assert episode.origin
        cameras |= episode.images.keys()
        if not episode.origin.labelled:
            fields |= {name: values.shape[1] for name, values in episode.state.items()}
            action_sizes.add(episode.actions.shape[1])
        if episode.id in store or episode.id in staged:
            counts["already_there"] += 1
            continue
        if trouble := disk.trouble():
            raise InputError(f"{trouble}. Nothing was imported.")
        staged.save_labels(episode.id, shows_success, labelled_by="source")
        staged.paths[episode.id] = staged.labels_path(episode.id).with_name(f"{episode.id}.npz")
        with staged.paths[episode.id].open("w+b") as file:
            write_episode(file, episode)
            file.flush()
            os.fsync(file.fileno())
        counts.update(episodes=1, steps=episode.steps, successes=episode.end == "success")
        counts["classifier_frames"] += episode.steps * bool(episode.origin.labelled)
        if counts["steps"] % _LOG_EVERY_STEPS < episode.steps:
            log(f"import: {counts['steps']:,} steps")
    layout = {"cameras": sorted(cameras), "fields": fields, "action_sizes": sorted(action_sizes)}
    return {**counts, **layout}


def _warn_of_actions(staged: EpisodeStore, settings: Settings, request: ImportRequest) -> None:
    """Warns if the actions do not fit the task. It does not refuse: the mapping may change."""
    task = replace(settings.task, cameras=(), crops={})
    no_cameras = replace(settings, task=task, imported=replace(settings.imported, cameras={}))
    with contextlib.suppress(InputError):  # Not mapped yet.
        if problem := action_mismatch(imported_episodes(staged), no_cameras):
            request.warn(f"The task {task.name} will refuse them as they are mapped now: {problem}")


@contextlib.contextmanager
def _undone_on_failure(run: RunDirectory) -> Iterator[None]:
    """After a failure, removes the folders and the lock that were created for the import."""
    made = [path for path in (run.path, *run.path.parents) if not path.exists()]
    lock = run.path / ".lock"
    had_lock = lock.exists()
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            if not had_lock:
                lock.unlink(missing_ok=True)
            for folder in made:
                folder.rmdir()
        raise
