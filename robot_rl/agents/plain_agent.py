"""The same updates for a Gymnasium task: rows of numbers in, actions in [-1, 1] out."""

import jax
import numpy as np

from robot_rl.agents import sac
from robot_rl.agents.agent import state_from_arrays, state_to_arrays
from robot_rl.agents.networks import Params, squashed_gaussian
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.state_dict import Arrays
from robot_rl.settings.schema.agent import AgentSettings

_act = jax.jit(lambda actor, inputs, noise: squashed_gaussian(actor, inputs, noise)[0])


def plain_action(actor: Params, inputs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.asarray(_act(actor, inputs, noise.astype(np.float32)))


class PlainAgent:
    def __init__(
        self, settings: AgentSettings, inputs: int, actions: int, rng: np.random.Generator
    ) -> None:
        self._settings, self._state = settings, sac.init_agent(settings, inputs, actions, rng)

    @property
    def actor(self) -> Params:
        return self._state.actor

    def update(self, batches: Batch) -> dict[str, float]:
        self._state, metrics = sac.update(self._settings, self._state, batches)
        return {name: float(value) for name, value in metrics.items()}

    def to_arrays(self) -> Arrays:
        return state_to_arrays(self._state)

    def restore(self, arrays: Arrays) -> None:
        self._state = state_from_arrays(self._state, arrays)
