"""`eval`: a checkpoint's trials, counted and filmed."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.commands.result_file import keep_result
from robot_rl.commands.trials import Plan, open_trials, policy_weights
from robot_rl.commands.video import OVERVIEW_PX, trial_frames, write_video
from robot_rl.core.episode import Episode
from robot_rl.core.errors import RobotRlError, Stopped
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.protocols import Camera
from robot_rl.data.metrics import is_autonomous_success, wilson_interval
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.settings.schema.root import Settings

_FILMED_TRIALS = 5  # The first ones, however they end.


class Evaluation(NamedTuple):
    result: dict[str, Any]
    assisted: int  # Trials in which the operator took over.
    video: Path | None
    exit_code: int  # Not 0 if a file could not be written, or a stop came after the last trial.


class _Footage(NamedTuple):
    """Captioned only at the end, since a trial may yet be overruled."""

    trial: Episode
    overview: list[np.ndarray]


def evaluate(
    run: RunDirectory, settings: Settings, plan: Plan, count: int, page: PageLink | None = None
) -> Evaluation:
    trials: list[Episode] = []
    footage: list[_Footage] = []
    exit_code = 0
    try:
        _run_trials(run, settings, plan, count, page, trials, footage)
    except BaseException as error:
        if len(trials) == count and isinstance(error, KeyboardInterrupt):
            exit_code = Stopped.exit_code
        else:
            if trials:  # Those that were finished are kept, however the command ends.
                result = _result(settings, plan, trials)
                log(f"{result['successes']} of the {len(trials)} finished trials succeeded.")
                keep_result(run, result | _details(settings, trials, count))
            raise
    result = _result(settings, plan, trials)
    folder = keep_result(run, result | _details(settings, trials, count))
    video = folder and _keep_video(folder / "video.mp4", footage, trials, settings.task.control_hz)
    assisted = sum(trial.human_steps > 0 for trial in trials)
    return Evaluation(result, assisted, video, exit_code if video else RobotRlError.exit_code)


def _run_trials(
    run: RunDirectory,
    settings: Settings,
    plan: Plan,
    count: int,
    page: PageLink | None,
    trials: list[Episode],
    footage: list[_Footage],
) -> None:
    with (
        open_trials(run, settings, plan, page, "evaluation", trials, count) as cell,
        Progress("eval", count) as progress,
    ):
        overview = _overview(cell.session.rig)
        while (number := len(trials) + 1) <= count:
            cell.reset()
            shots: list[np.ndarray] = []
            is_filmed = number <= _FILMED_TRIALS
            shoot = functools.partial(_shoot, overview if is_filmed else None, shots)
            shoot(0)
            if (trial := cell.take(shoot)) is None:
                continue
            if is_filmed:
                footage.append(_Footage(trial, shots))
            trials.append(trial.without_images())
            if number == count:
                cell.session.await_corrections()
            successes = sum(map(is_autonomous_success, trials))
            progress.update(number, f"{successes} of {number} succeeded")


def _result(settings: Settings, plan: Plan, trials: Sequence[Episode]) -> dict[str, Any]:
    task = settings.task
    learned_steps = sum(checkpoint.learned_steps for checkpoint in plan.checkpoints.values())
    result = summarise(trials) | {
        "judge": plan.judge,
        "robot_minutes": task.robot_minutes(learned_steps),
        "weights_sha256": policy_weights(plan.checkpoints).sha256(),
        "helped_resets": sum(trial.reset_helped for trial in trials),
    }
    for direction in task.directions if task.backward else ():
        own = [trial for trial in trials if trial.direction == direction]
        result[direction] = {
            "episodes": len(own),
            "successes": sum(map(is_autonomous_success, own)),
        }
    return result


def _details(settings: Settings, trials: Sequence[Episode], count: int) -> dict[str, Any]:
    names = ("end", "steps", "human_steps", "judge", "direction", "reset_helped")
    return {
        "seed": settings.seed,
        "rig": settings.rig.name,
        "trials_asked": count,
        "scene": vars(settings.task.scene),
        "trials": [{name: getattr(trial, name) for name in names} for trial in trials],
    }


def _keep_video(
    file: Path, footage: Sequence[_Footage], trials: Sequence[Episode], frames_per_s: float
) -> Path | None:
    film: list[np.ndarray] = []
    for index, (trial, overview) in enumerate(footage):
        film += trial_frames(index + 1, trial.ended(trials[index].end), overview)
    try:
        write_video(file, film, frames_per_s)
    except (OSError, RobotRlError) as error:
        log(f"robot-rl: the video is not saved: {error}")
        return None
    return file


def summarise(trials: Sequence[Episode]) -> dict[str, Any]:
    cycles_s = [trial.steps * trial.period_s for trial in trials if is_autonomous_success(trial)]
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
    from robot_rl.envs.sim.cameras import Canvas, SimCamera

    model, data = rig.truth.model, rig.truth.data
    return SimCamera(model, data, Canvas(model), "overview", OVERVIEW_PX)


def _shoot(camera: Camera | None, shots: list[np.ndarray], steps: int) -> bool:
    if camera:
        shots.append(camera.read().pixels)
    return False
