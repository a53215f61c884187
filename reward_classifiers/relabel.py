"""Relabels stored episodes with a retrained classifier, so that their rewards follow it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from robot_rl.core.episode import Episode
from robot_rl.core.state_dict import StateDict, by_direction
from robot_rl.reward_classifiers.calibration import episode_scores
from robot_rl.reward_classifiers.confirmed import unlike_confirmed
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.settings.schema.reward import RewardSettings


def relabel(
    classifier: StateDict,
    episodes: Sequence[Episode],
    features: Callable[[Episode], np.ndarray],
    reward: RewardSettings,
    confirmed: StateDict,
) -> tuple[dict[str, np.ndarray], dict[str, int | None]]:
    """Returns two dicts by id: the probability after each step, and the changed success frames.

    A frame of None withdraws a success. That episode ended on the first frame that the old
    classifier passed, which a new one may narrowly miss. So it is withdrawn only if the last
    frame's probability is now below 0.5. A new success must be like a `confirmed` one.
    """
    each = {direction: Classifier(own) for direction, own in by_direction(classifier).items()}
    probabilities = {}
    relabelled: dict[str, int | None] = {}
    for episode in episodes:
        own = each[episode.direction]
        logits = own.logits(maps := features(episode), episode.tool_poses)
        probabilities[episode.id] = expit(logits[1:])
        if episode.kind == "demo" or episode.judge == "operator" or episode.end == "fault":
            continue
        if reward.key or reward.custom or not reward.classifier:  # It does not decide alone.
            continue
        scores = episode_scores(logits, episode, own.condition, own.confirm_frames, reward)
        passing = np.flatnonzero(scores[1:] > own.threshold_logit) + 1
        if episode.end != "success" and len(passing):
            frame = int(passing[0])
            if not unlike_confirmed(episode.until(frame), maps[frame], confirmed):
                relabelled[episode.id] = frame
        elif episode.end == "success" and episode_scores(logits, episode, own.condition, 1)[-1] < 0:
            relabelled[episode.id] = None
    return probabilities, relabelled
