"""How the agent acts. Actor and evaluation share this code."""

import jax
import numpy as np

from robot_rl.agents.gripper_dqn import best_grips
from robot_rl.agents.inputs import Heads, agent_inputs, fingers_move, gripper_inputs, head_view
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.pooling import embedded
from robot_rl.core.episode import Observation
from robot_rl.core.state_dict import Arrays, StateDict, prefixed, under
from robot_rl.settings.schema.task import TaskSettings

_act = jax.jit(squashed_gaussian)


def policy_state_dict(agent: Arrays, heads: Arrays) -> StateDict:
    """The parts of a checkpoint that acting needs."""
    parts = ("actor/", "grip/critic/", "pooling/")
    needed = {name: array for name, array in agent.items() if name.startswith(parts)}
    return StateDict(needed | prefixed("head", heads), {})


def heads_to_arrays(heads: Heads) -> Arrays:
    return {grip + name: array for grip, head in heads.items() for name, array in head.items()}


def heads_from_arrays(arrays: Arrays) -> Heads:
    heads: Heads = {}
    for path, array in arrays.items():
        grip, slash, name = path.rpartition("/")
        heads.setdefault(grip + slash, {})[name] = array
    return heads


class NeuralPolicy:
    def __init__(self, task: TaskSettings, state_dict: StateDict) -> None:
        self._task, self._layout = task, task.layout
        self._actor = jax.device_put(under("actor", state_dict.arrays))
        self._gripper_critic = jax.device_put(under("grip/critic", state_dict.arrays))
        self._heads = jax.device_put(heads_from_arrays(under("head", state_dict.arrays)))
        self._pooling = jax.device_put(under("pooling", state_dict.arrays))
        self.pools = bool(self._pooling)

    def act(
        self,
        seen: Observation,
        features: np.ndarray,
        rng: np.random.Generator | None,
        maps: np.ndarray | None = None,
    ) -> np.ndarray:
        """A sample, in evaluation too: its jitter finds a hole that the cameras just miss."""
        state = {name: values[None] for name, values in seen.state.items()}
        both = seen.tool_poses_before or seen.tool_poses, seen.tool_poses
        poses = np.array([np.hstack([pose.as_array() for pose in arms]) for arms in both])
        view = head_view(self._task, state, poses, features[None])
        inputs = agent_inputs(self._task, self._heads, state, view)[0]
        if maps is not None:
            inputs = np.asarray(embedded(self._pooling, np.append(inputs, maps)))
        size = len(self._layout.motion_columns)
        noise = (rng.normal(size=size) if rng else np.zeros(size)).astype(np.float32)
        motions = np.asarray(_act(self._actor, inputs, noise)[0])
        if not (grippers := len(self._layout.gripper_arms)):
            return motions
        if fingers_move(inputs, grippers):
            motions = np.zeros_like(motions)
        inputs = gripper_inputs(inputs, self._layout, bool(self._heads))
        grips = best_grips(self._gripper_critic, inputs, grippers)
        return self._layout.joined(motions, np.asarray(grips))
