"""Which episodes teach the keypoint head, and when."""

from collections.abc import Sequence

import numpy as np

from robot_rl.agents.keypoints import Example, fit_head, goal_offsets, init_head, position_errors_m
from robot_rl.agents.networks import Params
from robot_rl.core.episode import Episode
from robot_rl.core.settings import KeypointSettings
from robot_rl.runtime.features import FeatureCache
from robot_rl.runtime.progress import Progress

_FIRST_RATE, _REFIT_RATE = 5e-3, 1e-3
_HELD_OUT_EVERY = 5
_RECENT_SUCCESSES = 100  # Bounds the memory and the time of a refit.


def first_head(
    demos: Sequence[Episode],
    cache: FeatureCache,
    settings: KeypointSettings,
    rng: np.random.Generator,
) -> tuple[Params, float]:
    """The head, and its median error in metres on demonstrations that it had not yet seen."""
    successes = [episode for episode in demos if episode.end == "success"]
    held_out = successes[::_HELD_OUT_EVERY]
    examples = _examples([e for e in successes if e not in held_out] or successes, cache)
    _, cameras, _, _, channels = examples[0].features.shape
    head = init_head(rng, cameras, channels, settings.per_camera)
    with Progress("keypoints", settings.first_updates) as progress:
        head = fit_head(head, examples, settings.first_updates, _FIRST_RATE, rng, progress.update)
    errors_m = [
        position_errors_m(head, _example(episode, cache.get(episode))) for episode in held_out
    ]
    return refit_head(head, demos, cache, settings, rng), float(np.median(np.concatenate(errors_m)))


def refit_head(
    head: Params,
    episodes: Sequence[Episode],
    cache: FeatureCache,
    settings: KeypointSettings,
    rng: np.random.Generator,
) -> Params:
    successes = [episode for episode in episodes if episode.end == "success"]
    examples = _examples([episode for episode in successes if episode.kind == "demo"], cache)
    online = [episode for episode in successes if episode.kind == "online"][-_RECENT_SUCCESSES:]
    candidates = (_example(episode, cache.get(episode)) for episode in online)
    examples += [example for example in candidates if is_credible(head, example, settings)]
    return fit_head(head, examples, settings.refit_updates, _REFIT_RATE, rng) if examples else head


def is_credible(head: Params, example: Example, settings: KeypointSettings) -> bool:
    """A false success puts the goal in the wrong place for every frame, so the head disagrees."""
    return bool(np.median(position_errors_m(head, example)) <= settings.max_disagreement_m)


def _example(episode: Episode, features: np.ndarray) -> Example:
    return Example(features, episode.state["rotation_rad"], goal_offsets(episode.tool_poses))


def _examples(demos: Sequence[Episode], cache: FeatureCache) -> list[Example]:
    return [_example(episode, copy) for episode in demos for copy in cache.copies(episode)]
