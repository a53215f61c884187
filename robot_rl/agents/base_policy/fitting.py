"""Fits the base policy's network to examples."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import optax

from robot_rl.agents.base_policy.examples import Examples
from robot_rl.agents.base_policy.network import Network
from robot_rl.agents.networks import Params
from robot_rl.core.errors import RobotRlError

_BATCH, _WARM_UP_UPDATES = 32, 20
_MIN_OPERATOR_FRACTION = 0.3  # Of a batch, however many successes of its own there are.


class Part(NamedTuple):
    examples: Examples
    weight: float | np.ndarray  # Of each of them.


def fitted(
    network: Network,
    params: Params,
    mean_map: np.ndarray | None,
    parts: Sequence[Part],
    updates: int,
    learning_rate: float,
    rng: np.random.Generator,
    on_update: Callable[[], None] = lambda: None,
) -> Params:
    frames = [frame for part in parts for frame in part.examples.features]  # Too large to copy.
    rest = [np.concatenate(each) for each in zip(*(p.examples[1:] for p in parts), strict=True)]
    batches = rng.choice(len(frames), (updates, _BATCH), p=_probabilities(parts))
    optimiser, losses = optax.scale_by_adam().init(params), list[Any]()
    for done, rows in enumerate(batches):
        batch = Examples(np.stack([frames[row] for row in rows]), *(each[rows] for each in rest))
        rate = learning_rate * min((done + 1) / _WARM_UP_UPDATES, 1 - done / updates)
        params, optimiser, loss = network.update(
            params, optimiser, mean_map, batch, rate, rng.integers(2**31)
        )
        losses.append(loss)
        on_update()
    params = {name: np.array(array) for name, array in params.items()}
    if not all(np.isfinite(each).all() for each in (losses, *params.values())):
        raise RobotRlError("training diverged: its loss is not finite. Episodes are kept.")
    return params


def _probabilities(parts: Sequence[Part]) -> np.ndarray:
    weights = np.concatenate([np.full(len(each.states), weight) for each, weight in parts])
    by_operator = np.concatenate([each.by_operator for each, _ in parts])
    if by_operator.any() and not by_operator.all():
        most = weights[by_operator].sum() * (1 / _MIN_OPERATOR_FRACTION - 1)
        weights[~by_operator] *= min(1, most / weights[~by_operator].sum())
    return weights / weights.sum()
