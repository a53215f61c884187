"""Stable-Baselines3's SAC with its defaults, on one thread. `benchmarks/gym_tasks.py` runs it.

Arguments: the environment's id, the steps, the seed, and the reset seed of each trial.
"""

import json
import sys

import gymnasium
import numpy as np
import torch
from stable_baselines3 import SAC

name, (steps, seed, *reset_seeds) = sys.argv[1], map(int, sys.argv[2:])
torch.set_num_threads(1)
model = SAC("MlpPolicy", name, seed=seed, device="cpu").learn(steps)

env, returns = gymnasium.make(name), []
for reset_seed in reset_seeds:
    observation, _ = env.reset(seed=reset_seed)
    returns.append(0.0)
    is_terminal = is_truncated = False
    while not (is_terminal or is_truncated):
        action, _ = model.predict(observation, deterministic=True)
        observation, reward, is_terminal, is_truncated, _ = env.step(action)
        returns[-1] += float(reward)
print(json.dumps({"mean_return": np.mean(returns)}))
