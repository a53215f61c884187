"""The base policy's network and its cloning loss. The loss trains its vision too."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from robot_rl.agents.base_policy import feedback, keypoints
from robot_rl.agents.base_policy.examples import TARGETS, Examples
from robot_rl.agents.networks import Params, init_mlp, mlp
from robot_rl.agents.plugins import AgentPlugins
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import under

_RATE_GAINS = {"detectors": 10.0, feedback.GAINS: 10.0}
_CHUNK = 32
_SMOOTHING = 0.1  # Below this the loss is quadratic; above it, wrong actions weigh no more.
# Without these, it would tell a few demonstrations apart by their details, and memorise them.
_STATE_NOISE, _VISION_NOISE, _SPREAD_WEIGHT = 0.05, 0.2, 0.05
_TOGGLE_WEIGHT = 0.3
# "map" has keypoints too. With "none", only the goal-pose regressor may look at the images.
Vision = Literal["none", "keypoints", "map"]


class Prediction(NamedTuple):
    embedding: Any  # What it sees in the images.
    actions: Any  # Shaped like `Examples.actions`. The first of each row is the one to take.
    toggle_logits: Any


@dataclass(frozen=True)
class Network:
    grippers: int
    plugins: AgentPlugins

    def init(
        self,
        rng: np.random.Generator,
        like: Examples,
        hidden_sizes: Sequence[int],
        per_camera: int,
        vision: Vision,
        has_goal: bool = False,
    ) -> Params:
        shape, params = like.features.shape[1:], {}
        if vision != "none" and self.plugins.encoder:
            params = _named("encoder", self.plugins.encoder.init(rng, shape))
        elif vision != "none":
            params = keypoints.init(rng, shape, per_camera, reads_map=vision == "map")
        mean_map = None if vision == "none" else np.zeros(shape, np.float32)
        embedding, _ = jax.eval_shape(self._embed, params, mean_map, like.features)
        if embedding.shape[:-1] != (len(like.features),):
            raise InputError(f"agent.encoder must give a vector a frame, not {embedding.shape}.")
        if self.plugins.extra_loss:
            params |= _named("extra_loss", self.plugins.extra_loss.init(rng, embedding.shape[1]))
        axes = like.actions.shape[-1]
        params |= feedback.init(axes) if has_goal else {}
        outputs = self.grippers + axes * (TARGETS + has_goal)
        params |= init_mlp(rng, [embedding.shape[1] + like.states.shape[1], *hidden_sizes, outputs])
        return {name: np.asarray(array, np.float32) for name, array in params.items()}

    def has_vision(self, params: Params, mean_map: Any) -> bool:
        return mean_map is not None and bool(self.plugins.encoder or "detectors" in params)

    def predict(
        self, params: Params, mean_map: Any, features: np.ndarray, states: np.ndarray
    ) -> Prediction:
        # Fixed sizes, because JAX compiles anew for each shape that it meets.
        count = len(states)
        size = 1 if count == 1 else _CHUNK
        chunks = np.minimum(np.arange(0, count, size)[:, None] + np.arange(size), count - 1)
        parts = [self._predict(params, mean_map, features[rows], states[rows]) for rows in chunks]
        return Prediction(*(np.concatenate(column)[:count] for column in zip(*parts, strict=True)))

    def cloning_loss(self, params: Params, mean_map: Any, batch: Any, key: jax.Array) -> jax.Array:
        embedding, spread = self._embed(params, mean_map, batch.features)
        sizes = embedding.shape[1], batch.states.shape[1]
        noise = np.repeat([_VISION_NOISE, _STATE_NOISE], sizes) * jax.random.normal(
            key, (len(embedding), sum(sizes))
        )
        predicted, penalty = self._outputs(params, embedding, batch.states, noise, batch.is_direct)
        errors = _smooth_l1(predicted.actions - batch.actions)
        loss = errors[:, 0].mean() + errors[:, 1:].mean() + _SPREAD_WEIGHT * spread + penalty
        # The policy's own gripper commands are not imitated: each would confirm an earlier one.
        toggles = optax.sigmoid_binary_cross_entropy(predicted.toggle_logits, batch.toggles)
        loss += _TOGGLE_WEIGHT * jnp.mean(batch.by_operator[:, None] * toggles, axis=0).sum()
        if self.plugins.extra_loss:
            loss += self.plugins.extra_loss(under("extra_loss", params), predicted, batch)
        return loss

    @functools.partial(jax.jit, static_argnums=0)
    def update(
        self, params: Params, optimiser: Any, mean_map: Any, batch: Any, rate: float, seed: int
    ) -> tuple[Params, Any, jax.Array]:
        key = jax.random.PRNGKey(seed)
        loss, gradient = jax.value_and_grad(self.cloning_loss)(params, mean_map, batch, key)
        steps, optimiser = optax.scale_by_adam().update(gradient, optimiser)
        rates = {name: rate * _RATE_GAINS.get(name, 1) for name in params}
        return {name: params[name] - rates[name] * steps[name] for name in params}, optimiser, loss

    @functools.partial(jax.jit, static_argnums=0)
    def _predict(self, params: Params, mean_map: Any, features: Any, states: Any) -> Prediction:
        return self._outputs(params, self._embed(params, mean_map, features)[0], states)[0]

    def _embed(self, params: Params, mean_map: Any, features: Any) -> tuple[jax.Array, Any]:
        if not self.has_vision(params, mean_map):
            return jnp.zeros((len(features), 0)), 0.0
        if self.plugins.encoder:
            return self.plugins.encoder(under("encoder", params), features.astype(jnp.float32)), 0.0
        return keypoints.embed(params, mean_map, features)

    def _outputs(
        self, params: Params, embedding: Any, states: Any, noise: Any = 0, is_direct: Any = 0
    ) -> tuple[Prediction, Any]:
        """The prediction, and a penalty for the loss."""
        outputs, penalty = mlp(params, jnp.hstack([embedding, states]) + noise), 0.0
        logits, actions = jnp.split(outputs, [self.grippers], axis=1)
        has_goal = feedback.GAINS in params
        actions = actions.reshape(len(actions), TARGETS + has_goal, -1)
        if has_goal:
            gates, open_loop = actions[:, 0], actions[:, 1:]
            actions, penalty = feedback.added(params, states, gates, open_loop, is_direct)
        return Prediction(embedding, actions, logits), penalty


def _smooth_l1(errors: jax.Array) -> jax.Array:
    return jnp.sqrt(errors**2 + _SMOOTHING**2)


def _named(prefix: str, params: Params) -> Params:
    return {f"{prefix}/{name}": array for name, array in params.items()}
