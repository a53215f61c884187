"""Reads a run's stored settings, and refuses new ones that its data would contradict."""

from pathlib import Path

from robot_rl.core.errors import InputError, argument, require_known_format
from robot_rl.data.checkpoint_files import checkpoint_files
from robot_rl.data.checkpoints import must_begin_anew
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.ties import config_edit, ties
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.compatibility import limit_values, loosening, mismatch, task_difference
from robot_rl.settings.compose import composed, settings_from
from robot_rl.settings.layers import STAMPS
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import Tree, as_tree
from robot_rl.settings.yaml_io import read_yaml

_START_ANEW = "Leave that out, or start another run."
_RETRAIN = "Give that to `robot-rl classifier`, which trains it anew."
# By occasion in `MUST_MATCH`: why the keys can no longer change, and what to do.
_REASONS = {
    "episodes": ("was made for another task", _START_ANEW),
    "features": ("has its features", _START_ANEW),
    "updates": ("was trained with another agent", _START_ANEW),
    "policy": ("was trained with other crops", _START_ANEW),
    "checkpoint": ("has begun training", _START_ANEW),
    "classifier": ("has its classifier", _RETRAIN),
}


def stored_tree(run: RunDirectory) -> Tree | None:
    """The run's config.yaml, validated, with defaults for keys that are newer than the run."""
    if not run.config_file.exists():
        return None
    stored = read_yaml(run.config_file)
    require_known_format(stored.get("format_version"), FORMAT_VERSION, run.config_file)
    try:
        return as_tree(settings_from({k: v for k, v in stored.items() if k not in STAMPS}))
    except InputError as error:
        raise InputError(f"{run.config_file}: {error}") from None


def require_existing(run: RunDirectory) -> None:
    if not run.config_file.is_file():
        raise InputError(
            f"there is no run at {run.path} (no config.yaml). Check the path, or start one with "
            f"`robot-rl record {argument('run', run.path)}`."
        )


def runs_to_compare(named: list[str]) -> list[Path]:
    """The runs in several `run=`, in a list or in a folder. It is empty if one run is named."""
    paths = []
    for text in filter(None, named):
        is_list = not Path(text).expanduser().exists()
        parts = text.removeprefix("[").removesuffix("]").split(",") if is_list else [text]
        paths += [Path(part.strip()).expanduser() for part in parts]
    runs = [run for path in paths for run in _runs_in(path) or [path]]
    if runs == paths and len(runs) < 2:
        return []
    for path in runs:
        require_existing(RunDirectory(path))
    return list(dict.fromkeys(runs))


def _runs_in(folder: Path, depth: int = 4) -> list[Path]:
    if RunDirectory(folder).config_file.is_file():
        return [folder]
    inner = sorted(path for path in folder.glob("[!.]*") if path.is_dir()) if depth else []
    return [run for path in inner for run in _runs_in(path, depth - 1)]


def require_usable(run: RunDirectory) -> None:
    """Refuses a path at which a new run could overwrite something."""
    if run.config_file.is_file() or not run.path.exists():
        return
    if not run.path.is_dir():
        raise InputError(f"run={run.path} is a file. Name a new or empty directory.")
    actor_folders = (run.outbox_dir, run.sent_dir, run.damaged_dir)
    if any(not p.name.startswith(".") and p not in actor_folders for p in run.path.iterdir()):
        raise InputError(f"{run.path} holds files but is not a run. Name a new or empty directory.")


def require_unchanged(run: RunDirectory, old: Tree, settings: AnySettings, command: str) -> None:
    """Refuses `settings` where they differ from the stored ones, `old`, in a key that is fixed."""
    if command == "teach":  # It only starts from the run's settings.
        return
    new, occasions = as_tree(settings), ties(run, command)
    if command != "info" and (edit := config_edit(run, old, occasions)):  # `info` reports it.
        raise InputError(f"{run.config_file} was edited: {edit}. Put that back.")
    for occasion in occasions:
        is_task = occasion == "episodes"
        change = _task_change(run, old, new, command) if is_task else mismatch(occasion, old, new)
        if change:
            reason, fix = _REASONS[occasion]
            raise InputError(f"{run.path} {reason}: its {change}. {fix}")


def _task_change(run: RunDirectory, old: Tree, new: Tree, command: str) -> str | None:
    free = {"crops", "scene"} if command == "eval" else {"crops"}
    rest = {"task": new["task"] | {k: v for k, v in old["task"].items() if k in free}}
    widest = run.manifest.load().limits or limit_values(old)
    if different := task_difference(old, rest, widest, "episodes"):
        return different
    if command != "info" and (looser := loosening(widest, new)):
        return f"{looser}, and limits can only be tightened"
    return None


def require_compatible_runs(run: RunDirectory, settings: Settings) -> None:
    """Refuses an `init=` or a `reuse=` whose data would mean something else in this run."""
    if not must_begin_anew(run, settings):  # Once it has begun, it no longer reads them.
        return
    named = [("init", settings.init)] if settings.init else []
    for key, path in named + [("reuse", path) for path in settings.reuse or ()]:
        earlier = RunDirectory(Path(path))
        if not earlier.config_file.is_file():
            raise InputError(f"{key}: there is no run at {path} (no config.yaml).")
        if earlier.path.resolve() == run.path.resolve():
            raise InputError(f"{key} names the run itself. To resume it, leave {key}= out.")
        if key == "init" and not checkpoint_files(earlier.checkpoints_dir):
            raise InputError(f"init={path} has no checkpoint. Train that run first.")
        theirs = composed({}, base=(stored := stored_tree(earlier))).settings
        require_unchanged(earlier, stored or {}, theirs, key)
        if not isinstance(theirs, Settings):
            raise InputError(f"{key}: {path} is a run of task=gym, and not of a robot.")
        if different := mismatch(key, as_tree(theirs), as_tree(settings)):
            name, fix = theirs.agent.name, ""
            if (
                different.startswith(("agent.vision", "agent.method"))
                and name != settings.agent.name
            ):
                fix = f" Add agent={name}."
            raise InputError(f"{key}: {path} does not fit this run: its {different}.{fix}")
