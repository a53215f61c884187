"""The episode index: a summary of each episode of a run, and its outcome under today's labels."""

from pathlib import Path
from typing import NamedTuple

from robot_rl.core.errors import Damaged, InputError
from robot_rl.data.episode_file import EpisodeSummary, decode_summary
from robot_rl.data.episode_store import EpisodeStore, episode_number
from robot_rl.data.labels import Labels, Outcome, Review, labels_stamp, load_labels
from robot_rl.data.metrics import reward_fired
from robot_rl.data.run_directory import RunDirectory


class IndexedEpisode(NamedTuple):
    number: int  # As in its file's name, so it stays when an earlier episode is lost.
    path: Path
    recorded: EpisodeSummary  # As in its file.
    effective: EpisodeSummary  # With the labels applied.
    outcome: Outcome
    review: Review
    probabilities: list[float] | None  # Of success, from the newest classifier that has seen it.
    is_relabelled: bool  # By a retrained classifier.

    @property
    def is_corrected(self) -> bool:
        """Whether the operator's label contradicts the classifier that was running."""
        recorded, label = self.recorded, self.review.verdict
        fired = reward_fired(recorded)
        return recorded.kind == "online" and bool(label) and (label == "success") != fired


class EpisodeIndex:
    """Empty until `read_episodes` and `read_labels` fill it. Call them again to follow a live run.

    It has no lock of its own.
    """

    def __init__(self, run: RunDirectory, store: EpisodeStore | None = None) -> None:
        self._run, self.store = run, EpisodeStore(run.episodes_dir) if store is None else store
        self.summaries: dict[str, EpisodeSummary] = {}  # By id, oldest first.
        self.damage: dict[Path, InputError] = {}  # The files that `read_episodes` skipped.
        self.label_damage: list[InputError] = []  # Likewise for `read_labels`.
        self.labels = Labels()
        self._labels_stamp: list | None = None

    @classmethod
    def load(cls, run: RunDirectory, store: EpisodeStore | None = None) -> "EpisodeIndex":
        """Returns an index with both the episodes and the labels read."""
        index = cls(run, store)
        index.read_labels()
        index.read_episodes()
        return index

    def read_episodes(self, skip: type[InputError] = Damaged) -> None:
        """Lists the episodes' folder. An episode's file never changes, so each is read once."""
        self.store.rescan()
        summaries, damage = {}, {}
        for episode_id, path in self.store.paths.items():
            try:
                summaries[episode_id] = self.summaries.get(episode_id) or decode_summary(path)
            except skip as error:
                damage[path] = error
        self.summaries, self.damage = summaries, damage

    def read_labels(self, skips_damage: bool = False) -> None:
        """Reloads the labels if their files changed. After an InputError, the old ones stay."""
        if (stamp := labels_stamp(self._run)) != self._labels_stamp:
            self.label_damage = []
            self.labels = load_labels(self._run, self.label_damage if skips_damage else None)
            self._labels_stamp = stamp

    def episodes(self) -> list[IndexedEpisode]:
        """Returns every readable episode, oldest first."""
        labels = self.labels
        return [
            IndexedEpisode(
                episode_number(self.store.paths[name]),
                self.store.paths[name],
                summary,
                labels.effective(summary),
                labels.outcome(summary.id, summary.end, summary.steps),
                review := labels.review(summary.id),
                labels.probabilities.get(summary.id, summary.success_probabilities),
                summary.id in labels.relabelled and not review.verdict,
            )
            for name, summary in self.summaries.items()
        ]

    def episode(self, number: int) -> IndexedEpisode:
        """Returns the episode that the user names with `episode=`."""
        episodes = self.episodes()
        if found := next((episode for episode in episodes if episode.number == number), None):
            return found
        raise InputError(
            f"there is no episode={number}: {self._run.path} holds {len(episodes)}, counted from "
            "0. `robot-rl info` lists them."
        )
