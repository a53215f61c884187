"""A small network that reads success from the backbone's features, and its calibrated threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from robot_rl.core.episode import Episode
from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.settings.schema.reward import Condition, Criterion

_MAPS, _GRID, _HIDDEN = 16, 8, 64
_OVERLAP_MARGIN = 1e-3


class SuccessNet(nn.Module):
    def __init__(self, cameras: int, channels: int) -> None:
        super().__init__()
        self.mix = nn.Linear(channels, _MAPS)
        self.judge = nn.Sequential(  # Stored weights have this name.
            nn.Dropout(0.1),
            nn.Linear(cameras * _MAPS * _GRID**2, _HIDDEN),
            nn.LayerNorm(_HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 1),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(N, cameras, height, width, channels) to N logits."""
        maps = self.mix(features.float()).relu().flatten(0, 1).permute(0, 3, 1, 2)
        pooled = nn.functional.adaptive_avg_pool2d(maps, _GRID)
        return self.judge(pooled.reshape(len(features), -1)).squeeze(1)

    @torch.inference_mode()
    def logits(self, features: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(features)).numpy()

    def to_arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SuccessNet":
        cameras = arrays["judge.1.weight"].shape[1] // (_MAPS * _GRID**2)
        net = cls(cameras, channels=arrays["mix.weight"].shape[1])
        net.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return net.eval()


class Classifier:
    """The network of one direction, with its calibrated threshold and its condition."""

    def __init__(self, state_dict: StateDict) -> None:
        metadata = state_dict.metadata
        self.net = SuccessNet.from_arrays(state_dict.arrays)
        self.threshold_logit: float = metadata["threshold_logit"]
        self.confirm_frames: int = metadata["confirm_frames"]
        self.condition = Condition(**metadata["condition"]) if metadata["condition"] else None


@dataclass(frozen=True, eq=False)
class Scored:
    """One episode: for each frame, its confirmed score and whether it truly shows success."""

    scores: np.ndarray
    labels: np.ndarray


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
    """The logit midway between the best non-success and the weakest success.

    Where the two overlap it goes above the non-success, because RL exploits a false reward and
    is only slowed by a missed one. For the same reason it is never below probability 0.5.
    """
    worst_false = max(e.scores[~e.labels].max(initial=-np.inf) for e in episodes)
    bests = [e.scores[e.labels].max() for e in episodes if e.labels.any()]
    midway = (worst_false + min(bests, default=-np.inf)) / 2
    return float(max(midway, worst_false + _OVERLAP_MARGIN, 0.0))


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
