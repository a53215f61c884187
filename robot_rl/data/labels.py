"""What was said of episodes after they ended: by the operator, or by a retrained classifier.

Episode files never change. Their ends, rewards and labels are read through these.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from robot_rl.core.episode import End, Episode
from robot_rl.core.errors import Damaged
from robot_rl.core.files import read_json, stamp, write_checksummed_json, write_json
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.run_directory import RunDirectory

FORMAT_VERSION = 1
MAX_NOTE_CHARACTERS = 500


@dataclass(frozen=True)
class Review:
    dropped: bool = False
    verdict: Literal["success", "failure"] | None = None  # None leaves the episode as it was.
    success_frame: int | None = None  # The first that shows success.
    note: str = ""

    def __post_init__(self) -> None:
        frame = self.success_frame
        if type(self.dropped) is not bool or self.verdict not in ("success", "failure", None):
            raise ValueError("dropped must be true or false, and verdict success, failure or null")
        if not (type(frame) is int and frame > 0 if self.verdict == "success" else frame is None):
            raise ValueError("a success, and nothing else, needs a success_frame of 1 or more")
        if type(self.note) is not str or len(self.note) > MAX_NOTE_CHARACTERS:
            raise ValueError(f"a note is text of up to {MAX_NOTE_CHARACTERS} characters")


class Outcome(NamedTuple):
    end: End
    reward_frame: int | None  # The step that leads to it is paid.


@dataclass(frozen=True)
class Labels:
    reviews: Mapping[str, Review] = dataclasses.field(default_factory=dict)
    # Where the newest classifier disagrees with the recorded end: its success frame, or None.
    rejudged: Mapping[str, int | None] = dataclasses.field(default_factory=dict)

    def review(self, episode_id: str) -> Review:
        return self.reviews.get(episode_id) or Review()

    def outcome(self, episode_id: str, end: End, steps: int) -> Outcome:
        """The operator's word goes before the classifier's, and that before the record."""
        review = self.review(episode_id)
        frame = review.success_frame if review.verdict else self.rejudged.get(episode_id)
        if frame is not None:
            return Outcome("success", min(frame, steps))
        if end != "success":
            return Outcome(end, None)
        if review.verdict:
            return Outcome("failure", None)
        # A success that the classifier takes back merely cut the episode short, so it bootstraps.
        return Outcome("timeout", None) if episode_id in self.rejudged else Outcome(end, steps)

    def judged(self, episode: Episode) -> Episode:
        """With today's end and rewards. A dropped episode reads as an `abort`."""
        if episode.id not in self.reviews and episode.id not in self.rejudged:
            return episode
        end, frame = self.outcome(episode.id, episode.end, episode.steps)
        if self.review(episode.id).dropped:
            end, frame = "abort", None
        return episode.ended(end, frame)

    def effective(self, summary: EpisodeSummary) -> EpisodeSummary:
        """As `judged`, for an outline."""
        if summary.id not in self.reviews and summary.id not in self.rejudged:
            return summary
        end = self.outcome(summary.id, summary.end, summary.steps).end
        return summary._replace(end="abort" if self.review(summary.id).dropped else end)

    def as_it_ended(self, episode: Episode) -> Episode:
        """With today's end, even if it was dropped."""
        return episode.ended(*self.outcome(episode.id, episode.end, episode.steps))

    def for_learning(self, episode: Episode) -> Episode | None:
        """None if it was dropped. What followed the reward is left out."""
        if self.review(episode.id).dropped:
            return None
        frame = self.outcome(episode.id, episode.end, episode.steps).reward_frame
        return self.judged(episode).until(frame or episode.steps)


def load_labels(run: RunDirectory) -> Labels:
    return Labels(load_reviews(run), load_scores(run)["rejudged"])


def load_reviews(run: RunDirectory) -> dict[str, Review]:
    return {path.stem: load_review(path) for path in review_files(run)}


def labels_stamp(run: RunDirectory) -> list[tuple]:
    """Changes whenever `load_verdicts` would give something else."""
    return stamp([*review_files(run), run.scores_file])


def update_review(run: RunDirectory, episode_id: str, changes: Mapping[str, Any]) -> None:
    """Raises ValueError, and writes nothing, if that would not make a `Review`."""
    path = run.review_file(episode_id)
    try:
        review = dataclasses.replace(load_review(path) if path.exists() else Review(), **changes)
    except TypeError:
        raise ValueError(f"a review has only {', '.join(vars(Review()))}") from None
    write_json(path, {"format_version": FORMAT_VERSION} | vars(review))


def save_scores(
    run: RunDirectory, probabilities: Mapping[str, np.ndarray], rejudged: Mapping[str, int | None]
) -> None:
    rounded = {name: np.round(row.astype(float), 3).tolist() for name, row in probabilities.items()}
    scores = {"rejudged": rejudged, "probabilities": rounded}
    write_checksummed_json(run.scores_file, scores, FORMAT_VERSION, indent=None)


def load_scores(run: RunDirectory) -> dict[str, Any]:
    """What the newest classifier made of the episodes that were there when it was trained."""
    found = read_json(run.scores_file, FORMAT_VERSION) if run.scores_file.exists() else {}
    return {"rejudged": {}, "probabilities": {}} | found


def review_files(run: RunDirectory) -> list[Path]:
    return sorted(run.reviews_dir.glob("[0-9a-f]*.json"))


def load_review(path: Path) -> Review:
    try:
        return Review(**read_json(path, FORMAT_VERSION))
    except (TypeError, ValueError) as error:
        raise Damaged(path, error, " Mend it, or delete it.") from None
