"""Refuses changes of settings that a run's data would contradict."""

from robot_rl.core.errors import InputError
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.ties import ANEW, config_edit, ties
from robot_rl.settings.fixed_keys import value_at
from robot_rl.settings.limit_keys import limit_values, loosening, task_difference
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.trees import as_tree, difference


def require_unchanged(run: RunDirectory, old: dict, settings: AnySettings, command: str) -> None:
    """`old` is what the run's config.yaml says, and `settings` what the command would use."""
    if command == "teach":  # It only starts from the run's settings.
        return
    new, tied = as_tree(settings), ties(run, command)
    if command != "info" and (edit := config_edit(run, old, tied)):  # `info` reports it.
        raise InputError(f"{run.config_file} was edited: {edit}. Put that back.")
    for key, problem, fix in tied:
        if key == "task":
            _require_same_task(run, old, new, command, f"{run.path} {problem}")
        elif different := difference(value_at(old, key), value_at(new, key), key):
            raise InputError(f"{run.path} {problem}: its {different}. {fix}")


def _require_same_task(run: RunDirectory, old: dict, new: dict, command: str, problem: str) -> None:
    free = {"crops", "scene"} if command == "eval" else {"crops"}
    rest = {"task": new["task"] | {k: v for k, v in old["task"].items() if k in free}}
    widest = run.manifest.load().limits or limit_values(old)
    if different := task_difference(old, rest, widest):
        raise InputError(f"{problem}: its {different}. {ANEW}")
    if command != "info" and (looser := loosening(widest, new)):
        raise InputError(f"{problem}: its {looser}, and limits can only be tightened. {ANEW}")
