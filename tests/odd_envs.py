"""Gymnasium environments as people write them."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Odd(gymnasium.Env):
    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def __init__(self, reward=0.0, size=1.0, values=5, channels=0, renders=False):
        self._reward, self._size, self._values = reward, size, values
        assert size > 0
        if channels:
            self.observation_space = spaces.Box(0, 255, (32, 32, channels), np.uint8)
        if renders:
            import mujoco

            mujoco.Renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8).close()
            os.write(1, b"physics engine ready\n")

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self._observation(), {}

    def step(self, action):
        if not np.isfinite(action).all():
            Path("sent").touch()
        ends = [False] * (self._values - 3)
        return self._observation(), np.array(self._reward), *ends, {}

    def _observation(self):
        if self.observation_space.dtype == np.uint8:
            return self.observation_space.high
        return self.np_random.uniform(-self._size, self._size, 3).astype("f4")


gymnasium.register("Odd-v0", Odd, max_episode_steps=5)
