"""A run remembers its settings, and refuses changes that its data would contradict."""

from collections.abc import Mapping
from pathlib import Path

from robot_rl.cli.config import STAMPS, compose, compose_any, settings_from
from robot_rl.cli.yaml_file import read_yaml
from robot_rl.core.errors import InputError, require_known_format
from robot_rl.core.gym_settings import AnySettings, GymSettings
from robot_rl.core.trees import as_tree, difference
from robot_rl.data.episode_store import has_own_episodes
from robot_rl.data.run_directory import FORMAT_VERSION, RunDirectory
from robot_rl.runtime.checkpoints import checkpoint_files


def settings_for(
    run: RunDirectory,
    overrides: Mapping[str, str],
    file: Path | None,
    defaults: Mapping[str, str],
    command: str,
) -> AnySettings:
    """`defaults` replace the packaged ones, in a new run."""
    if not run.config_file.exists():
        return compose_any(overrides, file, base=as_tree(compose(defaults)))
    stored = read_yaml(run.config_file)
    require_known_format(stored.get("format_version"), FORMAT_VERSION, run.config_file)
    try:
        old = as_tree(settings_from({k: v for k, v in stored.items() if k not in STAMPS}))
    except InputError as error:
        raise InputError(f"{run.config_file}: {error}") from None
    settings = compose_any(overrides, file, base=old)
    if command == "teach":  # It only starts from the run's settings.
        return settings
    new = as_tree(settings)
    anew = "Leave that out, or start another run."
    retrain = "Give that to `robot-rl classifier`, which trains it anew."
    is_trained = bool(checkpoint_files(run.checkpoints_dir))
    # Imported episodes tie a run to no task.
    if is_trained or run.encoder_file.exists() or has_own_episodes(run.episodes_dir):
        # Demonstrations keep their whole frames. Practice does not.
        free = {"crops", "scene"} if command == "eval" else {"crops"}
        rest = new | {"task": new["task"] | {k: v for k, v in old["task"].items() if k in free}}
        _require_same(old, rest, "task", f"{run.path} was made for another task", anew)
    for key in ("vision.channels", "vision.trunk") if run.encoder_file.exists() else ():
        _require_same(old, new, key, f"{run.path} has its features", anew)
    if is_trained:
        _require_same(old, new, "agent", f"{run.path} was trained with another agent", anew)
    if isinstance(settings, GymSettings):
        return settings
    if is_trained:
        _require_same(old, new, "task.crops", f"{run.path} was trained with other crops", anew)
        for key in ("init", "reuse"):
            _require_same(old, new, key, f"{run.path} has begun training", anew)
    if run.classifier_file.exists() and command != "classifier":
        for key in ("classifier", "task.crops"):
            _require_same(old, new, key, f"{run.path} has its classifier", retrain)
    return settings


def require_existing(run: RunDirectory) -> None:
    if not run.config_file.is_file():
        raise InputError(
            f"there is no run at {run.path} (no config.yaml). Check the path, or start one with "
            f"`robot-rl record run={run.path}`."
        )


def require_usable(run: RunDirectory) -> None:
    """A run may be made only where it cannot overwrite anything."""
    if run.config_file.is_file() or not run.path.exists():
        return
    if not run.path.is_dir():
        raise InputError(f"run={run.path} is a file. Name a new or empty directory.")
    of_an_actor = (run.outbox_dir, run.sent_dir, run.damaged_dir)
    if any(not p.name.startswith(".") and p not in of_an_actor for p in run.path.iterdir()):
        raise InputError(f"{run.path} holds files but is not a run. Name a new or empty directory.")


def _require_same(old: dict, new: dict, key: str, problem: str, fix: str) -> None:
    for name in key.split("."):
        old, new = old[name], new[name]
    if different := difference(old, new, key):
        raise InputError(f"{problem}: its {different}. {fix}")
