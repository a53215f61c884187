"""`eval`: runs a checkpoint's trials, counts them, and saves the result and a video."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.commands.trials import Trials
from robot_rl.commands.video import trial_frames, write_video
from robot_rl.core.episode import Episode
from robot_rl.core.errors import RobotRlError, Stopped
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.protocols import Camera
from robot_rl.data.metrics import is_autonomous_success, wilson_interval
from robot_rl.devices.page_link import PageLink

_VIDEO_TRIALS = 5  # The first ones, however they end.
# A trial and its overview frames. They are captioned at the end, since a label may still change.
_Footage = list[tuple[Episode, list[np.ndarray]]]


class Evaluation(NamedTuple):
    result: dict[str, Any]
    assisted: int  # Trials with an intervention.
    video: Path | None
    exit_code: int  # Not 0 if a file could not be written, or a stop came after the last trial.


def evaluate(trials: Trials, page: PageLink | None = None) -> Evaluation:
    done, footage, exit_code = trials.done, _Footage(), 0
    try:
        _run_trials(trials, page, footage)
    except BaseException as error:
        if len(done) == trials.count and isinstance(error, KeyboardInterrupt):
            exit_code = Stopped.exit_code
        else:
            if done:  # The finished trials are kept, however the command ends.
                successes = sum(map(trials.is_success, done))
                log(f"{successes} of the {len(done)} finished trials succeeded.")
                _save_result(trials)
            raise
    result, folder = _save_result(trials)
    video = _save_video(folder / "video.mp4", footage, done) if folder and footage else None
    is_saved = video if footage else folder
    assisted = sum(trial.human_steps > 0 for trial in done)
    return Evaluation(result, assisted, video, exit_code if is_saved else RobotRlError.exit_code)


def summarise(
    trials: Sequence[Episode], is_success: Callable[[Episode], bool] = is_autonomous_success
) -> dict[str, Any]:
    cycles_s = [trial.steps * trial.period_s for trial in trials if is_success(trial)]
    autonomous_return = sum(float(trial.rewards.sum()) for trial in trials if not trial.human_steps)
    return {
        "episodes": len(trials),
        "successes": len(cycles_s),
        "interval": wilson_interval(len(cycles_s), len(trials)),
        "mean_return": autonomous_return / len(trials),
        "mean_cycle_s": float(np.mean(cycles_s)) if cycles_s else None,
    }


def _run_trials(trials: Trials, page: PageLink | None, footage: _Footage) -> None:
    with trials.open(page), Progress("eval", trials.count) as progress:
        while (number := len(trials.done) + 1) <= trials.count:
            trials.reset()
            overview: list[np.ndarray] = []
            is_filmed = trials.is_filmed and number <= _VIDEO_TRIALS
            capture = functools.partial(_capture, trials.overview if is_filmed else None, overview)
            capture(0)
            if (trial := trials.take(capture)) is None:
                continue
            if is_filmed:
                footage.append((trial, overview))
            trials.done.append(trial.without_images())
            if number == trials.count:
                trials.await_corrections()
            progress.update(
                number, f"{sum(map(trials.is_success, trials.done))} of {number} succeeded"
            )


def _capture(camera: Camera | None, frames: list[np.ndarray], steps: int) -> bool:
    if camera:
        frames.append(camera.read().pixels)
    return False


def _save_result(trials: Trials) -> tuple[dict[str, Any], Path | None]:
    """Returns the result and its new folder. A disk that fails costs only the folder."""
    own, details = trials.report()
    result = summarise(trials.done, trials.is_success) | own
    result["weights_sha256"] = trials.weights.sha256()
    details |= {"seed": trials.seed, "trials_asked": trials.count}
    try:
        return result, trials.run.keep_evaluation(result | details)
    except OSError as error:
        log(f"robot-rl: result.json is not saved: cannot write {error.filename}: {error.strerror}.")
        return result, None


def _save_video(file: Path, footage: _Footage, trials: Sequence[Episode]) -> Path | None:
    frames: list[np.ndarray] = []
    for index, (trial, overview) in enumerate(footage):
        frames += trial_frames(index + 1, trial.ended(trials[index].end), overview)
    try:
        write_video(file, frames, 1 / trials[0].period_s)
    except (OSError, RobotRlError) as error:
        log(f"robot-rl: the video is not saved: {error}")
        return None
    return file
