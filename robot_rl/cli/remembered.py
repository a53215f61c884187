"""A run remembers its settings."""

from collections.abc import Mapping
from pathlib import Path

from robot_rl.cli.config import STAMPS, compose, compose_any, settings_from
from robot_rl.cli.fixed_settings import require_unchanged
from robot_rl.cli.yaml_file import read_yaml
from robot_rl.core.errors import InputError, require_known_format
from robot_rl.core.gym_settings import AnySettings
from robot_rl.core.trees import as_tree
from robot_rl.data.run_directory import FORMAT_VERSION, RunDirectory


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
    require_unchanged(run, old, settings, command)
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
