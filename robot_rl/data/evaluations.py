"""An evaluation's folder: its trials, the operator's verdicts on them, its result and its video."""

import contextlib
import dataclasses
import io
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import read_json, write_atomically, write_checksummed_json
from robot_rl.core.images import compressed, decompressed
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Review, load_reviews, update_review
from robot_rl.data.metrics import is_autonomous_success, wilson_interval
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.video import trial_frames, write_video

FORMAT_VERSION = 1
FILMED_TRIALS = 5  # The first ones, however they end.
_OF_A_TRIAL = "end", "steps", "human_steps", "judge", "direction", "reset_helped"


class EvaluationDirectory(RunDirectory):
    """Its trials and their reviews are stored as a run's episodes are. No learner reads them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.episodes_dir = path / "trials"
        self.result_file, self.video_file = path / "result.json", path / "video.mp4"

    def save_result(self, result: dict[str, Any]) -> None:
        write_checksummed_json(self.result_file, result, FORMAT_VERSION)

    def load_result(self) -> dict[str, Any]:
        return read_json(self.result_file, FORMAT_VERSION, verify=True)

    def save_overview(self, trial_id: str, frames: Sequence[np.ndarray]) -> None:
        files = np.array([compressed(frame, lossy=True) for frame in frames])
        np.save(content := io.BytesIO(), files, allow_pickle=False)
        write_atomically(self._overview_file(trial_id), content.getvalue())

    def load_overview(self, trial_id: str) -> list[np.ndarray]:
        """The simulator's view of the whole scene. Only the filmed trials have one."""
        if not (file := self._overview_file(trial_id)).exists():
            return []
        try:
            return [decompressed(each) for each in np.load(file)]
        except (OSError, ValueError, EOFError) as error:
            raise Damaged(file, error, " Delete it.") from None

    def film(self) -> None:
        """Writes the video from the stored trials, with today's verdicts."""
        store, reviews, frames = EpisodeStore(self.episodes_dir), load_reviews(self), []
        for number, trial_id in enumerate([*store.paths][:FILMED_TRIALS], 1):
            trial = with_verdict(store.load(trial_id), reviews)
            frames += trial_frames(number, trial, self.load_overview(trial_id))
        if not frames:
            raise InputError(f"{self.episodes_dir} holds no trial.")
        write_video(self.video_file, frames, 1 / trial.period_s)

    def overrule(self, trial_id: str, changes: Mapping[str, Any]) -> None:
        """Changes a trial's review, and then the result and the video to match."""
        if "dropped" in changes:
            raise InputError("a trial cannot be dropped, since that would flatter the result.")
        if "verdict" not in changes:
            update_review(self, trial_id, changes)
            return
        with self.writing():  # `eval` holds this while it runs.
            store, result = EpisodeStore(self.episodes_dir), self.load_result()
            recorded = [store.load_without_images(each) for each in store.paths]
            if len(recorded) < result["episodes"]:
                raise InputError(f"{self.episodes_dir} lacks some trials, so none is recounted.")
            update_review(self, trial_id, changes)
            reviews = load_reviews(self)
            trials = [with_verdict(trial, reviews) for trial in recorded]
            result |= summarise(trials) | by_direction(trials, "backward" in result)
            overruled = sum(
                (now.end == "success") != (then.end == "success")
                for now, then in zip(trials, recorded, strict=True)
            )
            self.save_result(result | {"trials": trial_rows(trials), "overruled": overruled})
            if trial_id in [*store.paths][:FILMED_TRIALS]:
                self.film()

    def _overview_file(self, trial_id: str) -> Path:
        return self.path / "overviews" / f"{trial_id}.npy"


def new_evaluation(run: RunDirectory) -> EvaluationDirectory:
    for number in itertools.count():
        with contextlib.suppress(FileExistsError):
            (folder := run.eval_dir / f"{number:03d}").mkdir(parents=True)
            break
    return EvaluationDirectory(folder)


def evaluations(run: RunDirectory) -> dict[str, EvaluationDirectory]:
    """By name, oldest first."""
    files = sorted(run.eval_dir.glob("*/result.json"))
    return {file.parent.name: EvaluationDirectory(file.parent) for file in files}


def with_verdict(trial: Episode, reviews: Mapping[str, Review]) -> Episode:
    verdict = reviews.get(trial.id, Review()).verdict
    return dataclasses.replace(trial.ended(verdict), judge="operator") if verdict else trial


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


def by_direction(trials: Sequence[Episode], is_reset_free: bool) -> dict[str, Any]:
    ways = ("forward", "backward") if is_reset_free else ()
    own = {way: [trial for trial in trials if trial.direction == way] for way in ways}
    return {
        way: {"episodes": len(each), "successes": sum(map(is_autonomous_success, each))}
        for way, each in own.items()
    }


def trial_rows(trials: Sequence[Episode]) -> list[dict[str, Any]]:
    return [{name: getattr(trial, name) for name in _OF_A_TRIAL} for trial in trials]
