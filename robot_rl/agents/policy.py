"""What the agent sees, and how it acts. Actor, learner and evaluation share this code."""

from collections.abc import Mapping

import jax
import numpy as np

from robot_rl.agents.keypoints import locate
from robot_rl.agents.networks import Params, squashed_gaussian
from robot_rl.core.bundle import Bundle, prefixed, under
from robot_rl.core.episode import ACTION_SIZE

# Typical sizes, which bring each field to about ±1.
_STATE_UNITS = {
    "position_m": 0.05,
    "rotation_rad": 0.15,
    "velocity_m_s": 0.05,
    "angular_velocity_rad_s": 0.25,
    "force_n": 10.0,
    "torque_nm": 1.0,
}
_CLOSE_UP_GAIN = 8.0
_GUIDE_EFFORT = 0.6  # A full push would pin the part against the fixture by friction.
_act = jax.jit(squashed_gaussian)


def agent_inputs(head: Params, state: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """A row for each frame. An empty `head` makes a blind agent."""
    columns = [state[name] / unit for name, unit in _STATE_UNITS.items()]
    if head:
        keypoints, offset = locate(head, features, state["rotation_rad"])
        # The offset again, magnified near the goal, where a millimetre decides.
        columns += [keypoints, offset, np.tanh(_CLOSE_UP_GAIN * offset)]
    return np.hstack(columns, dtype=np.float32)


def towards_goal(inputs: jax.Array) -> jax.Array:
    """The action that heads straight for where a sighted agent places the goal."""
    return _GUIDE_EFFORT * inputs[..., -ACTION_SIZE:]


def policy_bundle(actor: Params, head: Params) -> Bundle:
    arrays = prefixed("actor", actor) | prefixed("head", head)
    return Bundle({name: array.copy() for name, array in arrays.items()}, {})


class NeuralPolicy:
    def __init__(self, bundle: Bundle) -> None:
        self._actor = jax.device_put(under("actor", bundle.arrays))
        self._head = jax.device_put(under("head", bundle.arrays))

    def act(
        self, state: Mapping[str, np.ndarray], features: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A sample, in evaluation too: its jitter finds a hole that the cameras just miss."""
        batched = {name: values[None] for name, values in state.items()}
        noise = rng.normal(size=ACTION_SIZE)
        inputs = agent_inputs(self._head, batched, features[None])[0]
        return np.array(_act(self._actor, inputs, noise.astype(np.float32))[0])
