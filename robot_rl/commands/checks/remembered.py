"""A run remembers its settings."""

from robot_rl.commands.checks.fixed_settings import require_unchanged
from robot_rl.core.errors import InputError, argument, require_known_format
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.compose import composed, settings_from
from robot_rl.settings.layers import STAMPS, Tree
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.yaml_file import read_yaml


def stored_tree(run: RunDirectory) -> Tree | None:
    """What the run's config.yaml says, with defaults for keys that are newer than the run."""
    if not run.config_file.exists():
        return None
    stored = read_yaml(run.config_file)
    require_known_format(stored.get("format_version"), FORMAT_VERSION, run.config_file)
    try:
        return as_tree(settings_from({k: v for k, v in stored.items() if k not in STAMPS}))
    except InputError as error:
        raise InputError(f"{run.config_file}: {error}") from None


def settings_for(run: RunDirectory, command: str = "reuse") -> AnySettings:
    """Those of an existing run, with nothing changed."""
    settings = composed({}, base=(stored := stored_tree(run))).settings
    require_unchanged(run, stored or {}, settings, command)
    return settings


def require_existing(run: RunDirectory) -> None:
    if not run.config_file.is_file():
        raise InputError(
            f"there is no run at {run.path} (no config.yaml). Check the path, or start one with "
            f"`robot-rl record {argument('run', run.path)}`."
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
