"""What the classifier learns from: demonstrations, near misses and the operator's verdicts."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import classifier_frames
from robot_rl.data.labels import Review
from robot_rl.settings.schema.root import RecordSettings


@dataclass(frozen=True, eq=False)
class Labelled:
    """The frames of one episode that have a label."""

    episode: Episode
    labels: np.ndarray  # Whether each shows success.
    copies: Sequence[np.ndarray]  # Features: as recorded, then augmented.
    is_relabelled: bool = False  # By the operator, in Review.

    @property
    def is_verdict(self) -> bool:
        return self.episode.kind == "online"

    @property
    def is_loose_frames(self) -> bool:
        """Imported frames that are no episode."""
        return bool(self.episode.origin and self.episode.origin.labelled)

    @property
    def checksum(self) -> int:
        """Of the content, since ids differ between two runs with one seed."""
        return zlib.crc32(self.episode.tool_poses[0].tobytes())


def labelled_frames(
    episodes: Iterable[Episode],
    store: EpisodeStore,
    reviews: Mapping[str, Review],
    record: RecordSettings,
) -> Iterator[tuple[Episode, np.ndarray, np.ndarray]]:
    """Yields each episode that has labels, a label for each frame, and the frames that are sure."""
    for episode in episodes:
        review = reviews.get(episode.id, Review())
        if review.dropped or not (review.verdict or episode.kind == "demo"):
            continue
        is_of_last_frame = episode.kind == "online" and (review.success_frame or 0) >= episode.steps
        if review.success_frame:  # The label says nothing about frames long after it.
            first = min(review.success_frame, episode.steps)
            episode = episode.until(first + record.hold_frames - 1)
            labels = np.arange(episode.steps + 1) >= first
        elif review.verdict:
            labels = np.zeros(episode.steps + 1, bool)
        else:
            labels = store.load_labels(episode)
        if is_of_last_frame:  # It does not say when the success began.
            yield episode, labels, np.r_[: (episode.steps + 1) // 2, episode.steps]
        elif (frames := classifier_frames(episode, labels, record)) is not None:
            yield episode, labels, frames
