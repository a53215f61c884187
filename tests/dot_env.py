"""A small Gymnasium task: push a dot to the middle. Its actions are not within ±1."""

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces


class Dot(gymnasium.Env):
    action_space = spaces.Box(np.float32([10, -4]), np.float32([20, 4]))

    def __init__(self, pixels=False, scale=None):
        self._pixels, self.observation_space = pixels, spaces.Box(-np.inf, np.inf, (2,))
        self._scale = scale  # With one, it reports in other units, from another origin.
        if pixels:
            camera = spaces.Dict(top=spaces.Box(0, 255, (3, 48, 48), np.uint8))
            self.observation_space = spaces.Dict(pixels=camera, lamp=spaces.Discrete(2, start=1))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._place = self.np_random.uniform(-0.8, 0.8, 2)
        return self._observation(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self._place = np.clip(self._place + 0.2 * (action - [15, 0]) / [5, 4], -0.9, 0.9)
        is_there = bool((distance := np.linalg.norm(self._place)) < 0.15)
        return self._observation(), -distance, is_there, False, {"is_success": is_there}

    def _observation(self):
        if not self._pixels:
            return (self._scale * (self._place + 3) if self._scale else self._place).astype("f4")
        frame = np.full((48, 48, 3), 90, np.uint8)
        cv2.circle(
            frame, np.round(24 + 22 * self._place).astype(int).tolist(), 4, (255, 40, 40), -1
        )
        return {"pixels": {"top": frame.transpose(2, 0, 1)}, "lamp": 2}


gymnasium.register("Dot-v0", Dot, max_episode_steps=15)
