"""A researcher's own encoder, loss and RL algorithm. own_parts.yaml plugs them in."""

import jax
import jax.numpy as jnp
import numpy as np
import optax


class PooledGrid:
    """For `agent.encoder`: a 1x1 convolution, then the maximum of each row and of each column."""

    def __init__(self, channels: int) -> None:
        self._channels = channels

    def init(self, rng: np.random.Generator, shape: tuple[int, ...]) -> dict:
        """`shape` is that of one step's features: cameras, height, width and channels."""
        return {"weight": rng.normal(0, 1 / shape[-1], (shape[-1], self._channels))}

    def __call__(self, params: dict, features: jax.Array) -> jax.Array:
        maps = features @ params["weight"]
        profiles = jnp.concatenate([maps.max(axis=2), maps.max(axis=3)], axis=2)
        return profiles.reshape(len(features), -1)


class PredictState:
    """For `agent.extra_loss`: the images alone should tell the first number of the state."""

    def __init__(self, weight: float) -> None:
        self._weight = weight

    def init(self, rng: np.random.Generator, embedding_size: int) -> dict:
        return {"readout": np.zeros(embedding_size)}

    def __call__(self, params: dict, prediction, examples) -> jax.Array:
        errors = prediction.embedding @ params["readout"] - examples.states[:, 0]
        return self._weight * jnp.mean(errors**2)


class RewardWeightedOffset:
    """For `agent.custom`: adds to the base action the offset that was most often rewarded."""

    def __init__(self, learning_rate: float) -> None:
        self._adam = optax.adam(learning_rate)
        self.update = jax.jit(self.update)

    def init(self, observation_size: int, action_size: int, rng: np.random.Generator) -> dict:
        actor = {"offset": jnp.zeros(action_size)}
        return {"actor": actor, "optimiser": self._adam.init(actor)}

    def update(self, state: dict, batch) -> tuple[dict, dict]:
        def loss_of(actor: dict) -> jax.Array:
            base_actions = batch.observations[:, -len(actor["offset"]) :]
            errors = base_actions + actor["offset"] - batch.actions
            return jnp.mean(jnp.maximum(batch.returns, 0) * jnp.sum(errors**2, axis=1))

        loss, gradient = jax.value_and_grad(loss_of)(state["actor"])
        steps, optimiser = self._adam.update(gradient, state["optimiser"])
        actor = optax.apply_updates(state["actor"], steps)
        return {"actor": actor, "optimiser": optimiser}, {"offset_loss": loss}

    def act(self, actor: dict, observation: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return observation[-len(noise) :] + actor["offset"] + 0.05 * noise
