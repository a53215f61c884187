"""Runs the algorithm that `agent.custom` names, in place of ours."""

from typing import Any, NamedTuple

import numpy as np

from robot_rl.agents.networks import Metrics
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.errors import InputError


class CustomState(NamedTuple):
    custom: dict[str, Any]


class CustomAlgorithm:
    def __init__(self, own: Any) -> None:
        self._own = own

    def init(
        self, hyper: Any, observation_size: int, action_size: int, rng: np.random.Generator
    ) -> CustomState:
        state = self._own.init(observation_size, action_size, rng)
        actor = state.get("actor") if isinstance(state, dict) else None
        if not (
            isinstance(actor, dict) and actor and all(hasattr(a, "shape") for a in actor.values())
        ):
            raise InputError(
                'agent.custom: init() must return a dict whose "actor" is a dict of arrays.'
            )
        return CustomState(state)

    def update(self, hyper: Any, state: CustomState, batches: Batch) -> tuple[CustomState, Metrics]:
        own, metrics = state.custom, {}
        for index in range(len(batches.actions)):
            own, metrics = self._own.update(own, batches.rows(index))
        return CustomState(own), metrics
