"""The handlers of `import` and `export`. As in `handlers`, they import what they need."""

import functools
import os
from pathlib import Path
from typing import Any

from robot_rl.cli import summaries
from robot_rl.cli.handlers import CommandResult, Options, open_page
from robot_rl.core.errors import InputError
from robot_rl.data.disk import Disk
from robot_rl.data.episode_store import EpisodeStore, has_own_episodes
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.gym import AnySettings, GymSettings

# Each option of `export`, and what it is for.
_USES = {
    "episodes": ("lerobot",),
    "rollouts": ("rollouts",),
    "episode": ("mp4",),
    "judge": ("rollouts",),
    "checkpoint": ("rollouts", "policy"),
}
_WAYS = {
    "lerobot": "stored episodes in format=lerobot",
    "rollouts": "format=lerobot with rollouts=",
    "mp4": "format=mp4",
    "policy": "format=policy",
}


def import_(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    from robot_rl.commands.import_ import import_into
    from robot_rl.data.external.recorded import ImportRequest

    if not options["source"]:
        raise InputError("import needs source=, a pickle or a folder.")
    how = {key: value for key, value in options.items() if key != "source"}
    request = ImportRequest(run.importing_dir, **how)
    result = import_into(run, settings, Path(options["source"]).expanduser(), request)
    return CommandResult(result, summaries.importing(result))


def export(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    os.environ["JAX_PLATFORMS"] = "cpu"  # The policy runs as it does on the actor.
    from robot_rl.commands import export as exporting

    if not options["to"]:
        raise InputError("export needs to=, a new folder or a file that ends in .mp4.")
    to = Path(options["to"]).expanduser()
    name = options["format"] or ("mp4" if to.suffix == ".mp4" else None)
    if name is None:
        raise InputError("export needs format=: lerobot, mp4 or policy.")
    way = "rollouts" if name == "lerobot" and options["rollouts"] else name
    for key, ways in _USES.items():
        if options[key] is not None and way not in ways:
            raise InputError(f"{key}= is only for {' or '.join(_WAYS[each] for each in ways)}.")
    if way == "mp4":
        result = exporting.export_video(run, options["episode"] or 0, to)
    elif way == "policy":
        from robot_rl.commands.export_policy import save_policy

        with exporting.whole_or_nothing(to) as partial:
            result = save_policy(run, settings, options["checkpoint"] == "best", partial)
    elif way == "rollouts":
        result = _rollouts(run, settings, options, to)
    else:
        store = _store(run, settings)
        result = exporting.export_episodes(run, store, options["episodes"] or "all", to)
    result = {"format": name, "to": str(to)} | result
    return CommandResult(result, summaries.exporting(result))


def _store(run: RunDirectory, settings: AnySettings) -> EpisodeStore:
    """Imported episodes go out as they came, unless they must match the run's own."""
    store = EpisodeStore(run.episodes_dir)
    if not (has_own_episodes(run.episodes_dir) and any(e.is_imported for e in store.summaries())):
        return store
    if isinstance(settings, GymSettings):
        from robot_rl.envs.gym_adapter import open_gym
        from robot_rl.learner.gym_episodes import gym_store

        with open_gym(run, settings.task) as env:
            return gym_store(run, settings, env.spaces)
    from robot_rl.data.external.mapping import task_store

    return task_store(run, settings)


def _rollouts(
    run: RunDirectory, settings: AnySettings, options: Options, to: Path
) -> dict[str, Any]:
    from robot_rl.commands.export import export_rollouts
    from robot_rl.commands.trials import make_trials, roll_out

    Disk(to.parent, settings.min_free_mb).require_space()  # Before the arm moves.
    count, best = options["rollouts"], options["checkpoint"] == "best"
    trials = make_trials(run, settings, "rollout", count, options["judge"], best)
    with open_page("eval", run, settings) as page:
        return export_rollouts(
            functools.partial(roll_out, trials, page), trials.is_exported, count, to
        )
