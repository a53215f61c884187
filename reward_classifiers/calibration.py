"""Turns per-frame logits into one decision per episode, and calibrates the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Episode
from robot_rl.settings.schema.reward import Condition, Criterion

_THRESHOLDS = np.arange(0, 4.5, 0.5)  # Logits. Never under a probability of 0.5.
_USUAL_THRESHOLD = 2.5
_FALSE_SUCCESS_COST = 2.5  # RL exploits a false reward, and is only slowed by a missed one.


@dataclass(frozen=True, eq=False)
class Scored:
    """One episode: for each frame, its confirmed score and whether it truly shows success."""

    scores: np.ndarray
    labels: np.ndarray

    @property
    def decisive(self) -> float:
        """The best score among its frames of success or, in a failure, among all its frames."""
        return float(self.scores[self.labels if self.labels.any() else slice(None)].max())


def confirmed_scores(logits: np.ndarray, confirm_frames: int) -> np.ndarray:
    """For each frame, the minimum logit of the last `confirm_frames` frames."""
    padded = np.concatenate([np.full(confirm_frames - 1, -np.inf), logits])
    return np.lib.stride_tricks.sliding_window_view(padded, confirm_frames).min(axis=1)


def episode_scores(
    logits: np.ndarray,
    episode: Episode,
    condition: Condition | None,
    confirm_frames: int,
    criterion: Criterion | None = None,
) -> np.ndarray:
    """The score that is compared with the threshold at each frame. `criterion` is the task's."""

    def masked(scores: np.ndarray, test: Condition | Criterion | None) -> np.ndarray:
        if test is None or (isinstance(test, Criterion) and test.is_empty):
            return scores
        allowed = [test.holds(episode.observation(frame)) for frame in range(len(scores))]
        return np.where(allowed, scores, -np.inf)

    return masked(confirmed_scores(masked(logits, condition), confirm_frames), criterion)


def calibrated_threshold(episodes: Sequence[Scored]) -> float:
    """The logit at which the errors cost least. A tie goes to the usual threshold."""

    def cost(threshold: float) -> tuple[float, float]:
        errors = count_errors(episodes, threshold)
        total = _FALSE_SUCCESS_COST * errors["false_successes"] + errors["missed_successes"]
        return total, abs(threshold - _USUAL_THRESHOLD)

    return float(min(_THRESHOLDS, key=cost))


def brier_score(episodes: Sequence[Scored]) -> float:
    """The mean squared error of the probability of each outcome. A wrong label costs at most 1."""
    return float(np.mean([(expit(e.decisive) - e.labels.any()) ** 2 for e in episodes]))


def count_errors(episodes: Sequence[Scored], threshold: float) -> dict[str, int]:
    """Counts false and missed successes. As on the robot, the first frame to pass decides."""
    false_successes = missed_successes = 0
    for episode in episodes:
        passing = np.flatnonzero(episode.scores > threshold)
        if len(passing):
            false_successes += not episode.labels[passing[0]]
        else:
            missed_successes += bool(episode.labels.any())
    return {
        "episodes": len(episodes),
        "successes": sum(bool(episode.labels.any()) for episode in episodes),
        "false_successes": false_successes,
        "missed_successes": missed_successes,
    }
