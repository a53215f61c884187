"""A retrained classifier's view of the stored episodes, so that their rewards follow it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Episode
from robot_rl.core.state_dict import StateDict, by_direction
from robot_rl.reward_classifiers.calibration import episode_scores
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.settings.schema.reward import RewardSettings


def rejudge(
    classifier: StateDict,
    episodes: Sequence[Episode],
    features: Callable[[Episode], np.ndarray],
    reward: RewardSettings,
) -> tuple[dict[str, np.ndarray], dict[str, int | None]]:
    """By episode: the probability after each step, and its success frame where that is news.

    A success ended on the first frame that the old classifier passed, which a new one may just
    miss. So it is taken back only if its last frame now has less than even odds.
    """
    each = {direction: Classifier(own) for direction, own in by_direction(classifier).items()}
    probabilities = {}
    rejudged: dict[str, int | None] = {}
    for episode in episodes:
        own = each[episode.direction]
        logits = own.net.logits(features(episode))
        probabilities[episode.id] = expit(logits[1:])
        if episode.kind == "demo" or episode.judge == "operator" or episode.end == "fault":
            continue
        if reward.key or reward.custom or not reward.classifier:  # Its word alone decides nothing.
            continue
        scores = episode_scores(logits, episode, own.condition, own.confirm_frames, reward)
        passing = np.flatnonzero(scores[1:] > own.threshold_logit) + 1
        if episode.end != "success" and len(passing):
            rejudged[episode.id] = int(passing[0])
        elif episode.end == "success" and episode_scores(logits, episode, own.condition, 1)[-1] < 0:
            rejudged[episode.id] = None
    return probabilities, rejudged
