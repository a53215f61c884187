"""`eval`: runs a checkpoint's trials, stores each of them, and saves the result and a video."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.commands.trials import Trials
from robot_rl.core.errors import RobotRlError, Stopped
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.protocols import Camera
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.evaluations import FILMED_TRIALS, EvaluationDirectory, new_evaluation, summarise
from robot_rl.data.labels import update_review
from robot_rl.devices.page_link import PageLink


class Evaluation(NamedTuple):
    result: dict[str, Any]
    assisted: int  # Trials with an intervention.
    video: Path | None
    exit_code: int  # Not 0 if a file could not be written, or a stop came after the last trial.


def evaluate(trials: Trials, page: PageLink | None = None) -> Evaluation:
    done, exit_code, video = trials.done, 0, None
    with _Record(trials) as record:
        try:
            _run_trials(trials, page, record)
        except BaseException as error:
            if len(done) < trials.count or not isinstance(error, KeyboardInterrupt):
                if done:  # The finished trials are kept, however the command ends.
                    successes = sum(map(trials.is_success, done))
                    log(f"{successes} of the {len(done)} finished trials succeeded.")
                    record.save_result()
                raise
            exit_code = Stopped.exit_code
        result = record.save_result()
        if trials.is_filmed:
            with record.saving("the video"):
                record.folder.film()
                video = record.folder.video_file
    assisted = sum(trial.human_steps > 0 for trial in done)
    return Evaluation(result, assisted, video, RobotRlError.exit_code if record.lost else exit_code)


def _run_trials(trials: Trials, page: PageLink | None, record: "_Record") -> None:
    with trials.open(page), Progress("eval", trials.count) as progress:
        while (number := len(trials.done) + 1) <= trials.count:
            trials.reset()
            overview: list[np.ndarray] = []
            camera = trials.overview if number <= FILMED_TRIALS else None
            capture = functools.partial(_capture, camera, overview)
            capture(0)
            if (trial := trials.take(capture)) is None:
                continue
            trials.done.append(trial.without_images())
            with record.saving("a trial"):
                EpisodeStore(record.folder.episodes_dir).add(trial.id, encode_episode(trial))
                if overview:
                    record.folder.save_overview(trial.id, overview)
            record.save_result()
            if number == trials.count:
                trials.await_corrections()
            successes = sum(map(trials.is_success, trials.done))
            progress.update(number, f"{successes} of {number} succeeded")


def _capture(camera: Camera | None, frames: list[np.ndarray], steps: int) -> bool:
    if camera:
        frames.append(camera.read().pixels)
    return False


class _Record(contextlib.ExitStack):
    """What is stored of an evaluation. A disk that fails costs only the files."""

    def __init__(self, trials: Trials) -> None:
        super().__init__()
        self._trials = trials
        self.lost: set[str] = set()

    @functools.cached_property
    def folder(self) -> EvaluationDirectory:
        """Made for the first trial, so that an evaluation with none leaves nothing."""
        folder = new_evaluation(self._trials.run)
        self.enter_context(folder.writing())
        return folder

    @contextlib.contextmanager
    def saving(self, what: str) -> Iterator[None]:
        try:
            yield
        except (OSError, RobotRlError) as error:
            if what not in self.lost:
                log(f"robot-rl: {what} is not saved: {error}")
            self.lost.add(what)

    def save_result(self) -> dict[str, Any]:
        """Returns the result so far. The file also has the details."""
        trials = self._trials
        own, details = trials.report()
        result = summarise(trials.done, trials.is_success) | own
        result["weights_sha256"] = trials.weights.sha256()
        details |= {"seed": trials.seed, "checkpoint": trials.checkpoint, "updates": trials.updates}
        details |= {"trials_asked": trials.count, "finished": len(trials.done) == trials.count}
        with self.saving("result.json"):
            while trials.verdicts:
                update_review(self.folder, *trials.verdicts.pop(0))
            self.folder.save_result(result | details)
        return result
