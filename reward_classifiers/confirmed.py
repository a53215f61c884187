"""Compares a success with the confirmed ones: the demonstrations, and the operator's verdicts."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.spatial.distance import cdist

from robot_rl.core.episode import Direction, Episode
from robot_rl.core.state_dict import Arrays, StateDict, prefixed, under
from robot_rl.data.labels import Pending

_KEPT, _GRID = 100, 4
_SHORT_FRACTION = 1 / 3  # Of the shortest confirmed success.
# A look is unfamiliar if it is further from all confirmed ones than both of these allow.
_NEIGHBOUR_RATIO = 1.5  # To the largest distance from a confirmed success to its nearest other.
_START_RATIO = 0.75  # To the usual distance from an episode's first frame.


def confirmed_successes(
    labelled: Iterable[tuple[Episode, np.ndarray, np.ndarray]],
    features: Callable[[Episode], np.ndarray],
) -> StateDict:
    """For each direction: how the latest successes in `labelled` look, and the shortest one."""
    found: dict[Direction, list[Episode]] = {}
    for episode, labels, _ in labelled:
        if labels.any() and not (episode.origin and episode.origin.labelled):
            until_success = episode.until(max(1, int(labels.argmax())))
            found.setdefault(episode.direction, []).append(until_success)
    arrays: Arrays = {}
    for direction, episodes in found.items():
        if len(episodes) < 2:
            continue
        ends = (features(episode)[[0, -1]] for episode in episodes[-_KEPT:])
        starts, looks = np.stack([[*map(_look, both)] for both in ends], axis=1)
        neighbours = np.sort(cdist(looks, looks), axis=1)[:, 1]
        from_start = np.median(cdist(starts, looks).min(axis=1))
        far = max(_NEIGHBOUR_RATIO * neighbours.max(), _START_RATIO * from_start)
        steps = [_moving_steps(episode) for episode in episodes]
        arrays |= prefixed(direction, {"looks": looks, "far": [far], "steps": steps})
    return StateDict(arrays, {})


def unlike_confirmed(
    episode: Episode, last_features: np.ndarray, confirmed: StateDict
) -> Pending | None:
    """Says in which way an episode that ends in a success differs from all confirmed ones."""
    if not (own := under(episode.direction, confirmed.arrays)):
        return None
    if episode.steps < _SHORT_FRACTION * own["steps"].min():
        return "short"
    distance = cdist(_look(last_features)[None], own["looks"]).min()
    return "unfamiliar" if distance > own["far"][0] else None


def _moving_steps(episode: Episode) -> int:
    """People pause, and a policy does not."""
    return int(episode.actions.any(axis=1).sum())


def _look(features: np.ndarray) -> np.ndarray:
    """One frame's feature maps, averaged over a coarse grid."""
    rows = np.array_split(features.astype(np.float32), min(_GRID, features.shape[1]), axis=1)
    cells = [cell for row in rows for cell in np.array_split(row, min(_GRID, row.shape[2]), axis=2)]
    return np.ravel([cell.mean(axis=(1, 2)) for cell in cells])
