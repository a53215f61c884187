"""`eval`: a checkpoint's trials, counted and filmed."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.protocols import Camera
from robot_rl.core.settings import Settings
from robot_rl.data.metrics import is_unaided_success, wilson_interval
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.trials import Plan, open_trials, policy_weights
from robot_rl.runtime.video import OVERVIEW_PX, trial_frames, write_video

_FILMED_TRIALS = 5  # The first ones, however they end.


class Evaluation(NamedTuple):
    result: dict[str, Any]
    assisted: int  # Trials in which the operator took over.
    video: Path


def evaluate(
    run: RunDirectory, settings: Settings, plan: Plan, count: int, page: PageLink | None = None
) -> Evaluation:
    task, judge, weights = settings.task, plan.judge, policy_weights(plan.checkpoints)
    learned_steps = sum(checkpoint.learned_steps for checkpoint in plan.checkpoints.values())
    trials: list[Episode] = []
    film: list[np.ndarray] = []
    try:
        with (
            open_trials(run, settings, plan, page, "evaluation", trials, count) as cell,
            Progress("eval", count) as progress,
        ):
            overview = _overview(cell.rig)
            while (number := len(trials) + 1) <= count:
                cell.reset()
                shots: list[np.ndarray] = []
                is_filmed = number <= _FILMED_TRIALS
                shoot = functools.partial(_shoot, overview if is_filmed else None, shots)
                shoot(0)
                if (trial := cell.take(shoot)) is None:
                    continue
                if is_filmed:
                    film += trial_frames(number, trial, shots)
                trials.append(trial.without_images())
                successes = sum(map(is_unaided_success, trials))
                progress.update(number, f"{successes} of {number} succeeded")
    finally:
        if trials:  # Those that were finished are kept, however the command ends.
            result = summarise(trials) | {
                "judge": judge,
                "robot_minutes": task.robot_minutes(learned_steps),
                "weights_sha256": weights.sha256(),
                "helped_resets": sum(trial.reset_helped for trial in trials),
            }
            for direction in task.directions if task.backward else ():
                own = [trial for trial in trials if trial.direction == direction]
                counts = {"episodes": len(own), "successes": sum(map(is_unaided_success, own))}
                result[direction] = counts
            names = ("end", "steps", "human_steps", "judge", "direction", "reset_helped")
            ends = [{name: getattr(trial, name) for name in names} for trial in trials]
            details = {"seed": settings.seed, "rig": settings.rig.name, "trials_asked": count}
            details |= {"scene": vars(task.scene), "trials": ends}
            folder = run.keep_evaluation(result | details)
    write_video(folder / "video.mp4", film, task.control_hz)
    return Evaluation(result, sum(trial.human_steps > 0 for trial in trials), folder / "video.mp4")


def summarise(trials: Sequence[Episode]) -> dict[str, Any]:
    cycles_s = [trial.steps * trial.period_s for trial in trials if is_unaided_success(trial)]
    return {
        "episodes": len(trials),
        "successes": len(cycles_s),
        "interval": wilson_interval(len(cycles_s), len(trials)),
        "mean_return": sum(float(t.rewards.sum()) for t in trials if not t.human_steps)
        / len(trials),
        "mean_cycle_s": float(np.mean(cycles_s)) if cycles_s else None,
        "peak_force_n": float(max(trial.forces_n.max() for trial in trials)),
    }


def _overview(rig: Rig) -> Camera | None:
    """Only a twin has a view of the whole cell."""
    if rig.truth is None:
        return None
    from robot_rl.envs.twin_cameras import Canvas, TwinCamera

    model, data = rig.truth.model, rig.truth.data
    return TwinCamera(model, data, Canvas(model), "overview", OVERVIEW_PX)


def _shoot(camera: Camera | None, shots: list[np.ndarray], steps: int) -> bool:
    if camera:
        shots.append(camera.read().pixels)
    return False
