"""`export`: episodes or rollouts as a LeRobot data set, one episode as a video, or the policy."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.extras import require_extra
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import decode_episode
from robot_rl.data.episode_store import EpisodeStore, has_own_episodes
from robot_rl.data.external.adapt import task_store
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.model_files import restore_models
from robot_rl.data.recovery import warn_of_missing_episodes
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.video import episode_frames, write_video
from robot_rl.devices.page_link import PageLink
from robot_rl.settings.schema.gym import AnySettings, GymSettings

if TYPE_CHECKING:
    from robot_rl.data.external.lerobot.writer import LeRobotWriter

OpenPage = Callable[[], contextlib.AbstractContextManager[PageLink | None]]
_TRIES_PER_ROLLOUT, _MIN_TRIES = 5, 20
_STORED, _ROLLOUTS = "stored episodes in format=lerobot", "format=lerobot with rollouts="
# Each option, and the kinds of export that it is for.
_USES = {
    "episodes": (_STORED,),
    "rollouts": (_ROLLOUTS,),
    "episode": ("format=mp4",),
    "judge": (_ROLLOUTS,),
    "checkpoint": (_ROLLOUTS, "format=policy"),
}


def export(
    run: RunDirectory, settings: AnySettings, options: dict[str, Any], open_page: OpenPage
) -> dict[str, Any]:
    if not options["to"]:
        raise InputError("export needs to=, a new folder or a file that ends in .mp4.")
    to = Path(options["to"]).expanduser()
    name = options["format"] or ("mp4" if to.suffix == ".mp4" else None)
    if name is None:
        raise InputError("export needs format=: lerobot, mp4 or policy.")
    kind = f"format={name}"
    if name == "lerobot":
        kind = _ROLLOUTS if options["rollouts"] else _STORED
    for key, kinds in _USES.items():
        if options[key] is not None and kind not in kinds:
            raise InputError(f"{key}= is only for {' or '.join(kinds)}.")
    count, best = options["rollouts"], options["checkpoint"] == "best"
    if name == "mp4":
        result = _export_video(run, options["episode"] or 0, to)
    elif name == "policy":
        from robot_rl.commands.export_policy import save_policy

        with _whole_or_nothing(to) as partial:
            result = save_policy(run, settings, best, partial)
    elif count:
        from robot_rl.commands.trials import make_trials, roll_out

        Disk(to.parent, settings.min_free_mb).require_space()  # Before the arm moves.
        trials = make_trials(run, settings, "rollout", count, options["judge"], best)
        with open_page() as page:
            run_trials = functools.partial(roll_out, trials, page)
            result = export_rollouts(run_trials, trials.is_exported, count, to)
    else:
        result = _export_episodes(run, _store(run, settings), options["episodes"] or "all", to)
    return {"format": name, "to": str(to)} | result


@contextlib.contextmanager
def _whole_or_nothing(to: Path) -> Iterator[Path]:
    """Yields a temporary path, which is renamed to `to` if the block succeeds."""
    if to.exists() and (not to.is_dir() or to.suffix == ".mp4" or any(to.iterdir())):
        raise InputError(f"to={to} exists already. Name something new.")
    whole = to.resolve()
    partial = whole.with_name(f".{os.getpid()}.partial.{whole.name}")
    try:
        whole.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        partial.unlink()
    except OSError as error:
        raise InputError(f"cannot write to={to}: {error.strerror}.") from None
    try:
        yield partial
        partial.replace(whole)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def _export_video(run: RunDirectory, number: int, to: Path) -> dict[str, Any]:
    if to.suffix != ".mp4":
        raise InputError(f"to={to} must end in .mp4.")
    indexed = EpisodeIndex.load(run).episode(number)
    episode = decode_episode(indexed.path).ended(*indexed.outcome)
    if not episode.images:
        raise InputError(f"episode {number} has no images.")
    with _whole_or_nothing(to) as partial:
        write_video(partial, episode_frames(episode), 1 / episode.period_s)
    return {"episodes": 1, "steps": episode.steps}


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
    return task_store(run, settings)


def _export_episodes(
    run: RunDirectory, store: EpisodeStore, selection: str, to: Path
) -> dict[str, Any]:
    """Exports with today's labels, without dropped episodes and classifier-only frames."""
    restore_models(run, run.scores_file)
    warn_of_missing_episodes(run)
    index = EpisodeIndex.load(run, store)
    for error in index.damage.values():
        log(f"Left out: {error}")
    with _data_set(to) as writer, Progress("export", len(index.summaries)) as progress:
        for indexed in index.episodes():
            progress.advance()
            summary = indexed.effective
            # A Gymnasium episode can succeed and still end by its time limit.
            solved = summary.end == "success" or (summary.simulator_success and not summary.judge)
            if not {"all": True, "demos": summary.kind == "demo", "successes": solved}[selection]:
                continue
            whole = store.load(summary.id)
            episode = index.labels.for_learning(whole)
            if episode is None or (episode.origin and episode.origin.labelled):
                continue
            shows_success = np.zeros(episode.steps + 1, bool)
            if episode.kind == "demo" and not indexed.review.verdict:
                shows_success = store.load_labels(whole)
            writer.add(episode, shows_success)
        if not writer.episodes:
            raise InputError(f"{run.path} has no episodes to export with episodes={selection}.")
    return {"episodes": writer.episodes, "steps": writer.steps}


def export_rollouts(
    roll_out: Callable[[Callable[[Episode], bool]], None],
    is_success: Callable[[Episode], bool],
    count: int,
    to: Path,
) -> dict[str, Any]:
    """Exports `count` successes. `roll_out` calls back with each trial until it gets True."""
    tries, max_tries = 0, max(_MIN_TRIES, _TRIES_PER_ROLLOUT * count)
    stop: BaseException | None = None
    with _data_set(to) as writer, Progress("rollouts", count) as progress:

        def keep(trial: Episode) -> bool:
            nonlocal tries
            tries += 1
            if is_success(trial):
                writer.add(trial, np.zeros(trial.steps + 1, bool))
            progress.update(writer.episodes, f"{writer.episodes} successes in {tries} trials")
            return writer.episodes >= count or tries >= max_tries

        try:
            roll_out(keep)
        except (KeyboardInterrupt, RobotRlError) as error:  # Keep the rollouts so far.
            stop = error
        if not writer.episodes:
            raise stop or RobotRlError(f"none of {tries} trials succeeded. Train for longer.")
    if stop or writer.episodes < count:
        kept = f"{to} has {writer.episodes} of the {count} rollouts, from {tries} trials."
        if stop is None:
            raise RobotRlError(f"gave up: {kept}")
        log(kept)
        raise stop
    return {"episodes": writer.episodes, "steps": writer.steps, "trials": tries}


@contextlib.contextmanager
def _data_set(to: Path) -> Iterator["LeRobotWriter"]:
    require_extra("lerobot", "writing a LeRobot data set")
    from robot_rl.data.external.lerobot.writer import LeRobotWriter

    with _whole_or_nothing(to) as partial:
        yield (writer := LeRobotWriter(partial))
        writer.finish()
