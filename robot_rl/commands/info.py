"""`info`: what a run holds, and whether it is intact. It only reads, so it works in training."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from robot_rl.core.errors import Damaged, Missing
from robot_rl.core.files import read_json
from robot_rl.core.progress import Progress
from robot_rl.data import metrics
from robot_rl.data.checkpoint_files import checkpoint_files, newest_metadata
from robot_rl.data.checkpoints import (
    load_latest_checkpoints,
    missing_checkpoints,
    require_own,
    total_updates,
)
from robot_rl.data.episode_file import EpisodeSummary, origin_of, verify_episode
from robot_rl.data.episode_list import list_file, missing_episodes
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.index import EpisodeIndex, IndexedEpisode
from robot_rl.data.labels import load_review, review_files
from robot_rl.data.model_files import model_fault, needed_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.data.ties import config_edit, ties
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.trees import value_at


def describe_run(
    run: RunDirectory, verifies: bool = False, settings: dict | None = None
) -> dict[str, Any]:
    """`settings` is the valid config.yaml, which is verified against the run's data."""
    count, damage = _verify(run, settings) if verifies else (0, {})

    def note(error: Damaged) -> None:
        damage.setdefault(error.path or run.path, error)

    index = EpisodeIndex(run)
    try:
        index.read_labels()
    except Damaged as error:
        note(error)
    checkpoints = load_latest_checkpoints(run.checkpoints_dir, note)
    index.read_episodes()
    episodes = index.episodes()
    errors = damage | {path: error for path, error in index.damage.items() if path.exists()}
    quarantined = [path for path in run.path.glob("**/damaged/*/*") if path.is_file()]
    return {
        "format_version": FORMAT_VERSION,
        "updates": total_updates(checkpoints),
        "episodes": [
            _summary(each) | ({} if each.number == place else {"number": each.number})
            for place, each in enumerate(episodes)
        ],
        "actors": metrics.by_actor([episode.effective for episode in episodes]),
        "damaged": {run.name_of(path): str(error) for path, error in sorted(errors.items())},
        "set_aside": [run.name_of(path) for path in sorted(quarantined)],
    } | ({"verified": count} if verifies else {})


def describe_episode(run: RunDirectory, number: int) -> dict[str, Any]:
    index = EpisodeIndex.load(run)
    indexed = index.episode(number)
    episode = index.labels.effective(index.store.load_without_images(indexed.recorded.id))
    result, frames = _summary(indexed), episode.steps + 1
    if origin := episode.origin:
        frames -= origin.last_frame_missing
        result |= {"origin": vars(origin), "task": episode.task}
        result["success_frames"] = index.store.read_labels(episode.id)["success_frames"]
    result |= {name: getattr(episode, name).tolist() for name in ("actions", "sources", "rewards")}
    result["state"] = {name: values[:frames].tolist() for name, values in episode.state.items()}
    return result


def _summary(indexed: IndexedEpisode) -> dict[str, Any]:
    episode, names = indexed.effective, ("id", "kind", "steps", "human_steps", "end")
    dropped = {"dropped": True} if indexed.review.dropped else {}
    imported = {"imported": True} if episode.is_imported else {}
    backward = {"direction": "backward"} if episode.direction == "backward" else {}
    summary = {name: getattr(episode, name) for name in names} | dropped | backward | imported
    if episode.is_imported and (origin := origin_of(indexed.path)) and origin.labelled:
        summary["human_steps"] = 0  # These are pictures for the classifier, so nobody drove.
    return summary


def _verify(run: RunDirectory, settings: dict | None) -> tuple[int, dict[Path, Damaged]]:
    """Checks each file's presence and checksum. Returns how many were read, and the errors."""
    store, damage = EpisodeStore(run.episodes_dir), {}
    verify_json = functools.partial(read_json, newest_format=FORMAT_VERSION, verify=True)
    summaries = store.summaries()
    labels = [store.labels_path(e.id) for e in summaries if e.kind == "demo"]
    episodes = [*store.paths.values(), *run.outbox_dir.glob("*.npz"), *run.prior_dir.glob("*.npz")]
    episodes += run.eval_dir.glob("*/trials/*.npz")
    models = [*run.path.glob("*.safetensors"), *run.classifier_file.parent.glob("*.safetensors")]
    checkpoints = [*checkpoint_files(run.checkpoints_dir), *checkpoint_files(run.best_dir)]
    reports = [*run.classifier_file.parent.glob("*.json"), *run.eval_dir.glob("*/result.json")]
    checks: dict[Path, Callable[[Path], object]] = {
        **dict.fromkeys(episodes, verify_episode),
        **dict.fromkeys([*labels, *reports, *run.path.glob(run.manifest.path.name)], verify_json),
        **dict.fromkeys(models, load_state_dict),
        **dict.fromkeys(checkpoints, lambda file: _verify_checkpoint(run, file)),
        **dict.fromkeys(review_files(run), load_review),
    }
    with Progress("verify", len(checks)) as progress:
        for done, (path, check) in enumerate(checks.items(), 1):
            try:
                check(path)
            except Damaged as error:
                if path.exists() or path in labels:  # Others come and go in a live run.
                    damage[path] = error
            progress.update(done)
    faults = [*_model_faults(run), *_missing(run, summaries)]
    if settings and (edit := config_edit(run, settings, ties(run, "info"))):
        faults.append(Damaged(run.config_file, f"it was edited: {edit}", " Put that back."))
    return len(checks), damage | {fault.path: fault for fault in faults if fault.path}


def _verify_checkpoint(run: RunDirectory, file: Path) -> None:
    require_own(run, file, load_state_dict(file).metadata.get("basis"))


def _model_faults(run: RunDirectory) -> Iterator[Damaged]:
    files = [*needed_models(run), *(run.path / name for name in run.manifest.load().sha256)]
    if run.classifier_file in files or run.classifier_report_file.exists():
        files += [run.encoder_file, run.classifier_file, run.scores_file]
        files.append(run.classifier_report_file)
    return filter(None, (model_fault(run, file) for file in dict.fromkeys(files)))


def _missing(run: RunDirectory, summaries: list[EpisodeSummary]) -> Iterator[Damaged]:
    manifest = run.manifest.load()
    for directory in (run.episodes_dir, run.prior_dir):
        yield from missing_episodes(directory)
    for directory in (run.checkpoints_dir, run.best_dir):
        yield from missing_checkpoints(run, directory)
    expected = [] if manifest.checkpoints else _implied_checkpoints(run, summaries)
    if manifest.settings:
        expected.append(list_file(run.episodes_dir))
    if list_file(run.episodes_dir).exists() or newest_metadata(run.checkpoints_dir).get("basis"):
        expected.append(run.manifest.path)
    if run.has_checkpoints() and value_at(run.stored_tree(), "reuse"):
        expected.append(run.prior_dir)
    yield from (Missing(path) for path in expected if not path.exists())


def _implied_checkpoints(run: RunDirectory, summaries: list[EpisodeSummary]) -> list[Path]:
    """The checkpoints that a run should have if its manifest lists none. `*` is any number."""
    latest, best = checkpoint_files(run.checkpoints_dir), checkpoint_files(run.best_dir)
    is_gym = value_at(run.stored_tree(), "task.name") == "gym"  # It stores episodes first.
    ran_online = not is_gym and any(summary.kind == "online" for summary in summaries)
    was_trained = ran_online or run.curve_file.exists() or run.eval_dir.exists()
    if any(run.path.glob("**/damaged/*/[0-9]*.safetensors")):
        return []
    if best and (not latest or best[-1].name > latest[-1].name):
        return [run.checkpoints_dir / best[-1].name]
    if not latest:
        return [run.checkpoints_dir / "*.safetensors"] * was_trained
    return [] if best or is_gym else [run.best_dir / "*.safetensors"]
