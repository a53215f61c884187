"""A small Gymnasium task with a detour: push a puck onto a mark, from the side that faces away."""

from dataclasses import replace

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from robot_rl.data.external.lerobot.writer import LeRobotWriter
from robot_rl.envs.gym_adapter import GymAdapter
from robot_rl.envs.gym_spaces import Spaces
from robot_rl.rollout.loop import run_episode

SIZE_PX, REACH = 48, 0.25
KEYS = "task=gym", "task.id=detour_env:Detour-v0", f"task.image_size_px={SIZE_PX}"


class Detour(gymnasium.Env):
    """The hand starts on the mark, on the right. Only the image shows where the puck is."""

    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (SIZE_PX, SIZE_PX, 3), np.uint8), hand=spaces.Box(-1, 1, (2,))
    )

    def __init__(self, terminates=True):
        self._terminates = terminates

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._hand, self._puck = np.array([0.6, 0]), self.np_random.uniform([-0.2, -0.7], [0, 0.2])
        return self._observation(), {}

    def step(self, action):
        self._hand = np.clip(self._hand + 0.2 * action, -0.9, 0.9)
        along, aside = self._hand - self._puck
        if abs(along) < REACH and abs(aside) < 0.15:
            self._puck[0] = self._hand[0] - np.sign(along) * REACH
        is_there = bool(self._puck[0] > 0.5)
        ends = is_there and self._terminates
        return self._observation(), float(is_there), ends, False, {"success": is_there}

    def act(self, observation):
        """The expert: over the puck to its left, down, and push."""
        along, aside = self._hand - self._puck
        if abs(aside) < 0.15 and along < 0:
            aim = self._puck
        else:
            aim = self._puck + ([-0.45, 0] if along < -0.3 else [-0.5, 0.5])
            aim = aim if along < 0.45 or aside > 0.3 else [self._hand[0] - 0.1, aim[1]]
        wanted = 4 * (aim - self._hand) + self.np_random.normal(0, 0.05, 2)
        return wanted.clip(-1, 1).astype("f4")

    def _observation(self):
        frame = np.full((SIZE_PX, SIZE_PX, 3), 90, np.uint8)
        centre = np.round(SIZE_PX / 2 + 22 * self._puck).astype(int).tolist()
        cv2.circle(frame, centre, 4, (255, 40, 40), -1)
        return {"image": frame, "hand": self._hand.astype("f4")}


def write_demos(folder, count):
    env = gymnasium.make("Detour-v0")
    adapter, rng = GymAdapter(env, "detour", Spaces.of(env, SIZE_PX)), np.random.default_rng(0)
    writer, env.unwrapped.version = LeRobotWriter(folder), 0
    for _ in range(count):
        adapter.reset(rng)
        episode = run_episode(adapter, "demo", env.unwrapped)
        assert episode.end == "success"
        shown = replace(episode, sources=np.full(episode.steps, "script"))
        writer.add(shown, np.arange(episode.steps + 1) == episode.steps)
    writer.finish()


gymnasium.register("Detour-v0", Detour, max_episode_steps=30)
