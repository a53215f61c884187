"""A retrained classifier's view of the stored episodes, so that their rewards follow it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Episode
from robot_rl.core.settings import Condition
from robot_rl.reward_classifiers.calibration import episode_scores
from robot_rl.reward_classifiers.model import SuccessNet


def rejudge(
    classifier: Bundle, episodes: Sequence[Episode], features: Callable[[Episode], np.ndarray]
) -> tuple[dict[str, np.ndarray], dict[str, int | None]]:
    """By episode: the probability after each step, and its success frame where that is news.

    A success ended on the first frame that the old classifier passed, which a new one may just
    miss. So it is taken back only if its last frame now has less than even odds.
    """
    net, facts = SuccessNet.from_arrays(classifier.arrays), classifier.facts
    condition = Condition(**facts["condition"]) if facts["condition"] else None
    probabilities = {}
    rejudged: dict[str, int | None] = {}
    for episode in episodes:
        logits = net.logits(features(episode))
        probabilities[episode.id] = expit(logits[1:])
        if episode.kind == "demo" or episode.judge == "operator" or episode.end == "fault":
            continue
        scores = episode_scores(logits, episode, condition, facts["confirm_frames"])
        passing = np.flatnonzero(scores[1:] > facts["threshold_logit"]) + 1
        if episode.end != "success" and len(passing):
            rejudged[episode.id] = int(passing[0])
        elif episode.end == "success" and episode_scores(logits, episode, condition, 1)[-1] < 0:
            rejudged[episode.id] = None
    return probabilities, rejudged
