"""The agent's updates: an algorithm for the continuous actions, and maybe a DQN for grippers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents import bc, gripper, gripper_dqn, residual, sac
from robot_rl.agents.config import AgentConfig
from robot_rl.agents.custom import CustomAlgorithm
from robot_rl.agents.encoders import Encoder
from robot_rl.agents.pooling import embedded, init_pooling
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import Arrays, prefixed

_ALGORITHMS = {"residual": residual, "sac": sac, "bc": bc, "none": None}


class Agent:
    def __init__(self, config: AgentConfig, encoder: Encoder, rng: np.random.Generator) -> None:
        self._config, self._encoder = config, encoder
        own = config.plugins.custom
        self._algorithm: Any = CustomAlgorithm(own) if own else _ALGORITHMS[config.algorithm]
        vision = {"pooling": init_pooling(rng, *encoder.maps_shape)} if encoder.maps_shape else {}
        self._state = self._algorithm and self._algorithm.init(
            config.sac, encoder.size, config.action_size, rng, **vision
        )
        self._dqn = None
        if config.dqn:
            example = np.zeros(encoder.size + int(np.prod(encoder.maps_shape or 0)), np.float32)
            self._dqn = gripper_dqn.init(config.dqn, self._dqn_inputs(example), rng)

    def update(
        self, batches: Batch, rng: np.random.Generator, rewarded_fraction: float = 1.0
    ) -> dict[str, float]:
        """Does the updates for one environment step, and returns their metrics."""
        config = self._config
        extra = [rewarded_fraction] if self._algorithm is residual else []
        self._state, metrics = self._algorithm.update(config.sac, self._state, batches, *extra)
        if self._dqn:
            batch = batches.last()
            now, later = map(self._dqn_inputs, (batch.observations, batch.next_observations))
            discrete = gripper.dqn_batch(batch, now, later, config.command_penalty, rng)
            self._dqn, more = gripper_dqn.update(config.dqn, self._dqn, discrete)
            metrics |= more
        return {name: float(value) for name, value in metrics.items()}

    def to_arrays(self) -> Arrays:
        return state_to_arrays(self._state) | prefixed("grip", state_to_arrays(self._dqn))

    def policy_arrays(self) -> Arrays:
        """The part of `to_arrays` that acting needs."""
        networks = {n: getattr(self._state, n, None) for n in ("residual", "actor", "pooling")}
        networks["custom/actor"] = getattr(self._state, "custom", {}).get("actor")
        return state_to_arrays(networks | {"grip/critic": self._dqn and self._dqn.critic})

    def restore(self, arrays: Arrays) -> None:
        self._state = state_from_arrays(self._state, arrays)
        self._dqn = state_from_arrays(self._dqn, arrays, "grip/")

    def start_from(self, arrays: Arrays) -> None:
        """Takes another run's networks, but keeps its own fresh optimisers and random state."""
        fresh = {n: a for n, a in self.to_arrays().items() if "optimiser/" in n or n == "key"}
        self.restore(arrays | fresh)

    def _dqn_inputs(self, observations: np.ndarray) -> gripper_dqn.Inputs:
        if pooling := getattr(self._state, "pooling", None):
            observations = np.asarray(embedded(pooling, observations))
        return self._encoder.gripper_inputs(observations)


def state_to_arrays(state: Any) -> Arrays:
    return {_name(path): np.array(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def state_from_arrays(template: Any, arrays: Arrays, prefix: str = "") -> Any:
    """Every array of `template` must be there: a fresh one would silently undo the training."""

    def restored(path: Any, leaf: jax.Array) -> jax.Array:
        array = arrays.get(name := prefix + _name(path))
        if array is None or array.shape != np.shape(leaf):
            raise InputError(f"the checkpoint lacks {name} of shape {np.shape(leaf)}.")
        return jnp.array(array)

    return jax.tree.map_with_path(restored, template)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
