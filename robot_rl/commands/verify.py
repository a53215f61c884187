"""`info verify=true`: checks that each file of a run is there and matches its checksum."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from robot_rl.core.errors import Damaged, Missing
from robot_rl.core.files import read_json
from robot_rl.core.progress import Progress
from robot_rl.data.checkpoint_files import checkpoint_files, newest_metadata
from robot_rl.data.checkpoints import missing_checkpoints, require_own
from robot_rl.data.episode_file import EpisodeSummary, verify_episode
from robot_rl.data.episode_store import EpisodeStore, list_file, missing_episodes
from robot_rl.data.labels import load_review, review_files
from robot_rl.data.model_files import model_fault, needed_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.data.ties import config_edit, ties
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.trees import value_at


def verify(run: RunDirectory, settings: dict | None = None) -> tuple[int, dict[Path, Damaged]]:
    """Returns the number of files read, and the errors. `settings` is the valid config.yaml."""
    store, damage = EpisodeStore(run.episodes_dir), {}
    verify_json = functools.partial(read_json, newest_format=FORMAT_VERSION, verify=True)
    summaries = store.summaries()
    labels = [store.labels_path(e.id) for e in summaries if e.kind == "demo"]
    episodes = [*store.paths.values(), *run.outbox_dir.glob("*.npz"), *run.prior_dir.glob("*.npz")]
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
