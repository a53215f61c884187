"""Refuses changes of settings that a run's data would contradict."""

from robot_rl.core.errors import InputError
from robot_rl.core.gym_settings import AnySettings, GymSettings
from robot_rl.core.trees import as_tree, difference
from robot_rl.data.episode_store import has_own_episodes
from robot_rl.data.run_directory import RunDirectory
from robot_rl.runtime.checkpoints import checkpoint_files


def require_unchanged(run: RunDirectory, old: dict, settings: AnySettings, command: str) -> None:
    """`old` is what the run's config.yaml says, and `settings` what the command would use."""
    if command == "teach":  # It only starts from the run's settings.
        return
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
        return
    if is_trained:
        _require_same(old, new, "task.crops", f"{run.path} was trained with other crops", anew)
        for key in ("init", "reuse"):
            _require_same(old, new, key, f"{run.path} has begun training", anew)
    if run.classifier_file.exists() and command != "classifier":
        for key in ("classifier", "task.crops"):
            _require_same(old, new, key, f"{run.path} has its classifier", retrain)


def _require_same(old: dict, new: dict, key: str, problem: str, fix: str) -> None:
    for name in key.split("."):
        old, new = old[name], new[name]
    if different := difference(old, new, key):
        raise InputError(f"{problem}: its {different}. {fix}")
