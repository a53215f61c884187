"""An outline of every episode in a run, with the verdicts that stand, kept up to date."""

import threading
from pathlib import Path
from typing import NamedTuple

from robot_rl.core.errors import InputError
from robot_rl.core.files import stamp
from robot_rl.data.episode_file import EpisodeSummary, decode_summary
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Outcome, Review, load_labels, load_scores
from robot_rl.data.run_directory import RunDirectory


class Entry(NamedTuple):
    number: int  # As in `robot-rl info`.
    path: Path
    recorded: EpisodeSummary
    review: Review
    outcome: Outcome
    probabilities: list[float] | None  # By the newest classifier that has seen it.
    is_rejudged: bool

    @property
    def effective(self) -> EpisodeSummary:
        return self.recorded._replace(end="abort" if self.review.dropped else self.outcome.end)

    @property
    def is_overruled(self) -> bool:
        """The operator and the classifier that was running disagreed about a success."""
        recorded, verdict = self.recorded, self.review.verdict
        passed = recorded.end == "success" and recorded.judge != "operator"
        return recorded.kind == "online" and bool(verdict) and (verdict == "success") != passed


class RunIndex:
    """An episode's file never changes, so each is read once."""

    def __init__(self, run: RunDirectory) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._summaries: dict[str, EpisodeSummary] = {}
        self._scores_stamp: list | None = None
        self.damage: list[str] = []

    def entries(self) -> list[Entry]:
        """Oldest first. A damaged episode is named in `damage`, and hides no other."""
        with self._lock:
            verdicts, damage = load_labels(self._run), []
            entries: list[Entry] = []
            if (now := stamp([self._run.scores_file])) != self._scores_stamp:
                self._scores, self._scores_stamp = load_scores(self._run)["probabilities"], now
            for path in EpisodeStore(self._run.episodes_dir).paths.values():
                try:
                    summary = self._outline(path)
                except InputError as error:
                    damage.append(str(error))
                    continue
                number, name, review = len(entries), summary.id, verdicts.review(summary.id)
                outcome = verdicts.outcome(name, summary.end, summary.steps)
                scores = self._scores.get(name, summary.success_probabilities)
                is_rejudged = name in verdicts.rejudged and not review.verdict
                entries.append(Entry(number, path, summary, review, outcome, scores, is_rejudged))
            self.damage = damage
            return entries

    def _outline(self, path: Path) -> EpisodeSummary:
        if path.name not in self._summaries:
            self._summaries[path.name] = decode_summary(path)
        return self._summaries[path.name]
