"""`record`: demonstrations and near misses, each saved as it ends."""

import dataclasses
import math
from typing import Any

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import StopRequest
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.envs.peg_operator import Demonstrator, NearMisser
from robot_rl.envs.twin import SimulatorJudge
from robot_rl.runtime.loop import run_episode
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.rigs import open_rig
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.runtime.seeds import stream

_MAX_TRIES_FOR_A_SUCCESS = 15


def record(run: RunDirectory, settings: Settings, wanted: int) -> dict[str, Any]:
    """Adds to the run until it holds `wanted` successful demonstrations."""
    scripted, task = settings.operator.scripted, settings.task
    if scripted is None:
        raise InputError("demonstrations need an operator: use operator=scripted.")
    with (
        StopRequest() as stop,
        open_rig(settings, stop.requested) as rig,
        run.writing(),
        Progress("record", wanted) as progress,
    ):
        assert rig.truth  # A real rig refuses scripted operators.
        judge = SimulatorJudge(rig.truth, settings.record.hold_frames)
        env = rig.env(judge)
        store = EpisodeStore(run.episodes_dir)
        ends = [episode.end for episode in store.without_images() if episode.kind == "demo"]
        run.remember(settings)
        env.np_random = stream(settings.seed, "record scenes", len(ends))
        hand = stream(settings.seed, "record operator", len(ends))
        tries = 0
        while (successes := ends.count("success")) < wanted and not stop.requested():
            if tries == _MAX_TRIES_FOR_A_SUCCESS:
                raise RobotRlError(
                    f"the scripted operator had no success in {tries} episodes. Check "
                    "task.max_steps, task.limits and operator.scripted."
                )
            misses_due = math.floor((successes + 1) * settings.record.near_misses_per_success)
            role = NearMisser if len(ends) - successes < misses_due else Demonstrator
            env.reset()
            operator = role(rig.truth, task, scripted, hand)
            episode = run_episode(env, "demo", None, operator, lambda _: stop.requested())
            if episode is None:
                continue
            episode = dataclasses.replace(episode, simulator_success=judge.labels[-1])
            store.save_labels(episode.id, judge.labels, labelled_by="simulator")
            store.add(episode.id, encode_episode(episode))
            ends.append(episode.end)
            tries = 0 if episode.end == "success" else tries + 1
            done = ends.count("success")
            progress.update(done, f"{done}/{wanted} demonstrations, {len(ends) - done} near misses")
    return {"successes": successes, "near_misses": len(ends) - successes}
