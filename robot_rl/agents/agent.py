"""One agent: a method that learns the motion, and a critic beside it if there are grippers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from robot_rl.agents import bc, gripper_dqn, sac
from robot_rl.agents.inputs import blurred, gripper_inputs
from robot_rl.agents.pooling import embedded, init_pooling
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.actions import ActionLayout
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import Arrays, prefixed
from robot_rl.settings.schema.agent import AgentSettings


class Agent:
    def __init__(
        self,
        settings: AgentSettings,
        layout: ActionLayout,
        inputs: int,
        rng: np.random.Generator,
        maps_shape: tuple[int, int, int] | None = None,
    ) -> None:
        """With a `maps_shape`, such maps follow a row's `inputs`, and it learns to pool them."""
        self._settings, self._layout = settings, layout
        self._method: Any = sac if settings.method == "rlpd" else bc
        vision = {"pooling": init_pooling(rng, *maps_shape)} if maps_shape else {}
        self._motion = self._method.init_agent(
            settings, inputs, len(layout.motion_columns), rng, **vision
        )
        self._grip = None
        if grippers := len(layout.gripper_arms):
            size = len(self._for_gripper(np.zeros(inputs + int(np.prod(maps_shape or 0)))))
            self._grip = gripper_dqn.init_critic(settings, size, grippers, rng)

    def update(self, batches: Batch, rng: np.random.Generator) -> dict[str, float]:
        """All learning for one online step."""
        self._motion, metrics = self._method.update(self._settings, self._motion, batches)
        if self._grip:
            batch = batches.last()
            now, later = map(self._for_gripper, (batch.inputs, batch.next_inputs))
            batch = batch._replace(inputs=blurred(now, self._layout, rng), next_inputs=later)
            self._grip, more = gripper_dqn.update(self._settings, self._grip, batch)
            metrics |= more
        return {name: float(value) for name, value in metrics.items()}

    def to_arrays(self) -> Arrays:
        return state_to_arrays(self._motion) | prefixed("grip", state_to_arrays(self._grip))

    def restore(self, arrays: Arrays) -> None:
        self._motion = state_from_arrays(self._motion, arrays)
        self._grip = state_from_arrays(self._grip, arrays, "grip/")

    def start_from(self, arrays: Arrays) -> None:
        """Another run's networks, with this one's fresh optimisers and random state."""
        fresh = {n: a for n, a in self.to_arrays().items() if "optimiser/" in n or n == "key"}
        self.restore(arrays | fresh)

    def _for_gripper(self, inputs: np.ndarray) -> np.ndarray:
        if self._settings.sees_by("pooling"):
            inputs = np.asarray(embedded(self._motion.pooling, inputs))
        return gripper_inputs(inputs, self._layout, self._settings.sees_by("keypoints"))


def state_to_arrays(state: Any) -> Arrays:
    return {_name(path): np.array(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def state_from_arrays(template: Any, arrays: Arrays, prefix: str = "") -> Any:
    """Every part of `template` must be there: a fresh one would silently undo the training."""

    def restored(path: Any, leaf: jax.Array) -> jax.Array:
        array = arrays.get(name := prefix + _name(path))
        if array is None or array.shape != leaf.shape:
            raise InputError(f"the checkpoint lacks {name} of shape {leaf.shape}.")
        return jnp.array(array)

    return jax.tree.map_with_path(restored, template)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
