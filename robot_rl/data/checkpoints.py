"""Checkpoints: one file each, written atomically, with all that the next update depends on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robot_rl.core.episode import Direction
from robot_rl.core.errors import Damaged, InputError, Missing, argument
from robot_rl.core.files import quarantine_dir
from robot_rl.core.log import log
from robot_rl.core.state_dict import Arrays, StateDict, by_direction, joined, prefixed, under
from robot_rl.data.checkpoint_files import checkpoint_files, has_updates, newest_metadata
from robot_rl.data.model_files import listed_sha256, restore_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.settings.compatibility import fixed_values
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.trees import as_tree, difference

CHECKPOINT_EVERY_S = 30.0
_KEPT = 3
_FOR_ACTING = ("residual/", "actor/", "custom/actor/", "grip/critic/", "pooling/")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    agent: Arrays
    head: Arrays  # What the encoder has learned.
    updates: int
    learned_steps: int  # The online steps whose updates are done.
    episodes: list[str] | int  # Those in the replay buffer: their ids, or how many from the oldest.
    head_fitted_at_steps: int
    head_error_m: float | None  # The median on held-out demonstrations, at the first fit.
    owed_steps: int | None = None  # The steps of those episodes whose updates are pending.
    recent_successes: int = 0  # Autonomous, in the last online episodes. It picks the best.
    basis: dict[str, Any] | None = None  # What it was trained with: see `basis_of`.


Checkpoints = dict[Direction, Checkpoint]


def policy_weights(checkpoints: Checkpoints) -> StateDict:
    """The parts of the checkpoints that acting needs."""
    weights = {}
    for direction, own in checkpoints.items():
        names = [name for name in own.agent if name.startswith(_FOR_ACTING)]
        head = {n: array for n, array in own.head.items() if not n.startswith("step_weights/")}
        arrays = {name: own.agent[name] for name in names} | prefixed("head", head)
        weights[direction] = StateDict(arrays, {})
    return joined(weights)


def total_updates(checkpoints: Checkpoints | None) -> int:
    return sum(checkpoint.updates for checkpoint in (checkpoints or {}).values())


def recent_successes(checkpoints: Checkpoints | None) -> int:
    return sum(checkpoint.recent_successes for checkpoint in (checkpoints or {}).values())


def save_checkpoints(directory: Path, checkpoints: Checkpoints, kept: int = _KEPT) -> None:
    state_dicts = {}
    for direction, checkpoint in checkpoints.items():
        metadata = dict(vars(checkpoint))
        arrays = prefixed("agent", metadata.pop("agent")) | prefixed("head", metadata.pop("head"))
        state_dicts[direction] = StateDict(arrays, metadata)
    path = directory / f"{total_updates(checkpoints):09d}.safetensors"
    save_state_dict(path, joined(state_dicts))
    for old in [file for file in checkpoint_files(directory) if file != path][::-1][kept - 1 :]:
        old.unlink()


def basis_of(run: RunDirectory, settings: AnySettings) -> dict[str, Any]:
    tree = as_tree(settings)
    # `classifier` may change its own settings under a checkpoint.
    fixed = {k: v for k, v in fixed_values(tree).items() if not k.startswith("classifier.")}
    encoder_sha256 = listed_sha256(run, run.encoder_file)
    return {"encoder_sha256": encoder_sha256, "settings": fixed, "agent": tree["agent"]}


def keep_checkpoints(
    run: RunDirectory, checkpoints: Checkpoints, basis: dict[str, Any], best: bool = False
) -> None:
    """Saves them in the run, with what they were trained with, and lists them in its manifest."""
    directory = run.best_dir if best else run.checkpoints_dir
    bound = {way: replace(own, basis=basis) for way, own in checkpoints.items()}
    save_checkpoints(directory, bound, 1 if best else _KEPT)
    with run.manifest.editing() as manifest:
        manifest.checkpoints[run.name_of(directory)] = [f.name for f in checkpoint_files(directory)]


def must_begin_anew(run: RunDirectory, settings: AnySettings) -> bool:
    """True if there is no checkpoint, or only an untrained one of another agent."""
    if has_updates(run.checkpoints_dir):
        return False
    if not (metadata := newest_metadata(run.checkpoints_dir)):
        return True
    if basis := metadata.get("basis"):
        now = as_tree(settings.agent)  # It may have keys that are newer than the checkpoint.
        return any(now.get(key) != value for key, value in basis["agent"].items())
    # Its agent is unknown. To begin again loses nothing, if the runs that it began from remain.
    earlier = [getattr(settings, "init", None), *(getattr(settings, "reuse", None) or ())]
    return all(Path(path).exists() for path in earlier if path)


def _warn(error: Damaged) -> None:
    log(f"Warning: {error} The checkpoint before it is used, if there is one.")


def load_latest_checkpoints(
    directory: Path, on_damage: Callable[[Damaged], None] = _warn
) -> Checkpoints | None:
    """The newest undamaged checkpoint."""
    for file in reversed(checkpoint_files(directory)):
        try:
            state_dicts = by_direction(load_state_dict(file))
        except Damaged as error:
            if not file.exists() and file not in checkpoint_files(directory):
                return load_latest_checkpoints(directory, on_damage)  # A live learner replaced it.
            on_damage(error)
            continue
        return {
            way: Checkpoint(under("agent", own.arrays), under("head", own.arrays), **own.metadata)
            for way, own in state_dicts.items()
        }
    return None


def load_own_checkpoints(run: RunDirectory, directory: Path) -> Checkpoints | None:
    """The newest undamaged checkpoint. It is refused if it belongs to other models or settings."""
    checkpoints = load_latest_checkpoints(directory)
    file = directory / f"{total_updates(checkpoints):09d}.safetensors"
    for error in missing_checkpoints(run, directory):
        if checkpoints is None or (error.path and error.path.name > file.name):
            _warn(error)
    if checkpoints:
        require_own(run, file, checkpoints["forward"].basis)
    return checkpoints


def require_checkpoints(run: RunDirectory, best: bool = False) -> Checkpoints:
    """The run's latest or best checkpoint. The models that it depends on are restored first."""
    if run.has_checkpoints():
        restore_models(run)
    if checkpoints := load_own_checkpoints(run, run.best_dir if best else run.checkpoints_dir):
        return checkpoints
    if best and checkpoint_files(run.checkpoints_dir):
        raise InputError(f"{run.path} keeps no best checkpoint. Leave checkpoint= out.")
    train = f"robot-rl train {argument('run', run.path)}"
    raise InputError(f"{run.path} has no checkpoint. Run `{train}`.")


def require_own(run: RunDirectory, file: Path, basis: dict[str, Any] | None) -> None:
    if basis is None:
        return
    advice = " Move it out of the run."
    if basis["encoder_sha256"] != listed_sha256(run, run.encoder_file):
        raise Damaged(file, f"it was trained with another {run.encoder_file.name}", advice)
    for key, value in run.manifest.load().settings.items():
        is_free = key.startswith("agent.") and not int(file.stem)
        if not is_free and (different := difference(basis["settings"].get(key, value), value, key)):
            raise Damaged(file, f"it is of another run: its {different}", advice)


def missing_checkpoints(run: RunDirectory, directory: Path) -> list[Missing]:
    listed = run.manifest.load().checkpoints.get(run.name_of(directory), [])
    held = {
        file.name
        for folder in (directory, quarantine_dir(directory))
        for file in checkpoint_files(folder)
    }
    if max(held, default="") > max(listed, default=""):  # The manifest is about to follow.
        return []
    return [Missing(directory / name) for name in listed if name not in held]
