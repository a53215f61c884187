"""`info verify=true`: reads every file that a run depends on, and holds it to its checksum."""

import functools
from collections.abc import Callable
from pathlib import Path

from robot_rl.core.errors import Damaged
from robot_rl.core.files import read_json
from robot_rl.data import verdicts
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.episode_file import verify_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import FORMAT_VERSION, RunDirectory
from robot_rl.runtime.checkpoints import checkpoint_files
from robot_rl.runtime.progress import Progress


def verify(run: RunDirectory) -> tuple[int, dict[Path, Damaged]]:
    """How many files were read, and what is wrong with some."""
    store, damage = EpisodeStore(run.episodes_dir), {}
    sealed = functools.partial(read_json, newest_format=FORMAT_VERSION, verify=True)
    labels = [store.labels_path(e.id) for e in store.outlines() if e.kind == "demo"]
    models = [*run.path.glob("*.safetensors"), *run.classifier_file.parent.glob("*.safetensors")]
    models += [*checkpoint_files(run.checkpoints_dir), *checkpoint_files(run.best_dir)]
    reports = [*run.classifier_file.parent.glob("*.json"), *run.eval_dir.glob("*/result.json")]
    checks: dict[Path, Callable[[Path], object]] = {
        **dict.fromkeys([*store.paths.values(), *run.outbox_dir.glob("*.npz")], verify_episode),
        **dict.fromkeys(run.prior_dir.glob("*.npz"), verify_episode),
        **dict.fromkeys([*labels, *reports], sealed),
        **dict.fromkeys(models, load_bundle),
        **dict.fromkeys(verdicts.review_files(run), verdicts.load_review),
    }
    with Progress("verify", len(checks)) as progress:
        for done, (path, check) in enumerate(checks.items(), 1):
            try:
                check(path)
            except Damaged as error:
                if path.exists() or path in labels:  # Others come and go in a live run.
                    damage[path] = error
            progress.update(done)
    return len(checks), damage
