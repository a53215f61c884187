"""Labels given to episodes after they ended, by the operator or by a retrained classifier.

Episode files never change. `Labels.outcome` decides an episode's effective outcome from its
recorded end and these labels, and the other methods only apply that outcome.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np

from robot_rl.core.episode import End, Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.files import read_json, stamp, write_checksummed_json, write_json
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.run_directory import RunDirectory

FORMAT_VERSION = 1
MAX_NOTE_CHARACTERS = 500
Asked = Literal["first", "random", "doubtful"]
Pending = Literal["short", "unfamiliar"]
_E = TypeVar("_E", Episode, EpisodeSummary)


@dataclass(frozen=True)
class Review:
    """The operator's label and note for one episode, as in `reviews/ID.json`."""

    dropped: bool = False
    verdict: Literal["success", "failure"] | None = None  # None leaves the episode as it was.
    success_frame: int | None = None  # The first that shows success.
    note: str = ""
    asked: Asked | None = None  # Why the verdict was asked for. None if it was volunteered.
    pending: Pending | None = None  # How a success differs from all confirmed ones.

    @property
    def is_pending(self) -> bool:
        """Whether the success goes unrewarded, since it awaits a verdict."""
        return bool(self.pending) and not (self.verdict or self.dropped)

    def __post_init__(self) -> None:
        frame = self.success_frame
        if type(self.dropped) is not bool or self.verdict not in ("success", "failure", None):
            raise ValueError("dropped must be true or false, and verdict success, failure or null")
        if not (type(frame) is int and frame > 0 if self.verdict == "success" else frame is None):
            raise ValueError("a success, and nothing else, needs a success_frame of 1 or more")
        if type(self.note) is not str or len(self.note) > MAX_NOTE_CHARACTERS:
            raise ValueError(f"a note is text of up to {MAX_NOTE_CHARACTERS} characters")
        for name, kind in (("asked", Asked), ("pending", Pending)):
            if getattr(self, name) not in (*get_args(kind), None):
                raise ValueError(f"{name} is {', '.join(get_args(kind))} or null")


class Outcome(NamedTuple):
    end: End
    reward_frame: int | None  # The step that leads to this frame earns the reward for success.


@dataclass(frozen=True)
class Labels:
    reviews: Mapping[str, Review] = dataclasses.field(default_factory=dict)
    # Where the newest classifier disagrees with the recorded end: its success frame, or None.
    relabelled: Mapping[str, int | None] = dataclasses.field(default_factory=dict)
    # That classifier's probability of success after each step.
    probabilities: Mapping[str, list[float]] = dataclasses.field(default_factory=dict)

    def review(self, episode_id: str) -> Review:
        return self.reviews.get(episode_id) or Review()

    def outcome(self, episode_id: str, end: End, steps: int) -> Outcome:
        """The effective outcome: by the operator's label, else the classifier's, else `end`.

        Dropping an episode does not change it, since the scene stays as the episode left it.
        """
        review = self.review(episode_id)
        if review.pending and not review.verdict and end == "success":
            return Outcome("timeout", None)
        frame = review.success_frame if review.verdict else self.relabelled.get(episode_id)
        if frame is not None:
            return Outcome("success", min(frame, steps))
        if end != "success":
            return Outcome(end, None)
        if review.verdict:
            return Outcome("failure", None)
        # A false success only cut the episode short, so it bootstraps like a timeout.
        return Outcome("timeout", None) if episode_id in self.relabelled else Outcome(end, steps)

    def leaves_success(self, episode: Episode | EpisodeSummary) -> bool:
        """Whether the scene is taken to be in a success, even if that is not rewarded yet."""
        review = self.review(episode.id)
        end = self.outcome(episode.id, episode.end, episode.steps).end
        return end == "success" or bool(review.pending and not review.verdict)

    def effective(self, episode: _E) -> _E:
        """The episode or summary with its effective end and rewards. If dropped, an `abort`."""
        if episode.id not in self.reviews and episode.id not in self.relabelled:
            return episode
        end, frame = self.outcome(episode.id, episode.end, episode.steps)
        if self.review(episode.id).dropped:
            end = "abort"
        if isinstance(episode, EpisodeSummary):
            return episode._replace(end=end)
        return episode.ended(end, frame)

    def for_learning(self, episode: Episode) -> Episode | None:
        """The effective episode up to its success frame, or None if it was dropped."""
        if self.review(episode.id).dropped:
            return None
        frame = self.outcome(episode.id, episode.end, episode.steps).reward_frame
        return self.effective(episode).until(frame or episode.steps)


def load_labels(run: RunDirectory, skipped: list[InputError] | None = None) -> Labels:
    """Given `skipped`, it leaves out the files that cannot be read, and appends their errors."""
    reviews, scores = {}, {}
    for path in [*review_files(run), *run.scores_file.parent.glob(run.scores_file.name)]:
        try:
            if path == run.scores_file:
                scores = read_json(path, FORMAT_VERSION)
            else:
                reviews[path.stem] = load_review(path)
        except InputError as error:
            if skipped is None:
                raise
            skipped.append(error)
    return Labels(reviews, scores.get("rejudged", {}), scores.get("probabilities", {}))


def load_reviews(run: RunDirectory) -> dict[str, Review]:
    return {path.stem: load_review(path) for path in review_files(run)}


def labels_stamp(run: RunDirectory) -> list[tuple]:
    """A value that changes whenever `load_labels` would return something else."""
    return stamp([*review_files(run), run.scores_file])


def update_review(run: RunDirectory, episode_id: str, changes: Mapping[str, Any]) -> None:
    """Changes some fields of a review. If they are invalid, it raises ValueError instead."""
    path = run.review_file(episode_id)
    try:
        review = dataclasses.replace(load_review(path) if path.exists() else Review(), **changes)
    except TypeError:
        raise ValueError(f"a review has only {', '.join(vars(Review()))}") from None
    write_json(path, {"format_version": FORMAT_VERSION} | vars(review))


def save_scores(
    run: RunDirectory, probabilities: Mapping[str, np.ndarray], relabelled: Mapping[str, int | None]
) -> None:
    """Stores what a newly trained classifier makes of the run's episodes."""
    rounded = {name: np.round(row.astype(float), 3).tolist() for name, row in probabilities.items()}
    scores = {"rejudged": relabelled, "probabilities": rounded}
    write_checksummed_json(run.scores_file, scores, FORMAT_VERSION, indent=None)


def review_files(run: RunDirectory) -> list[Path]:
    return sorted(run.reviews_dir.glob("[0-9a-f]*.json"))


def load_review(path: Path) -> Review:
    try:
        return Review(**read_json(path, FORMAT_VERSION))
    except (TypeError, ValueError) as error:
        raise Damaged(path, error, " Fix it, or delete it.") from None
