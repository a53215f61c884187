"""Writes the successes of Meta-World's scripted expert, with action noise, as a LeRobot data set.

python -m demonstrate TASK COUNT SEED FOLDER
"""

import shutil
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from robot_rl.core.seeds import stream
from robot_rl.data.external.lerobot.writer import LeRobotWriter
from robot_rl.data.run_directory import RunDirectory
from robot_rl.envs.gym_adapter import open_gym
from robot_rl.rollout.loop import run_episode
from robot_rl.settings.compose import composed

NOISE = 0.1


class NoisyExpert:
    version = 0

    def __init__(self, env, rng: np.random.Generator) -> None:
        self._env, self._rng = env, rng

    def act(self, observation) -> np.ndarray:
        return self._rng.normal(self._env.expert_action(), NOISE).clip(-1, 1).astype(np.float32)


def main(task: str, count: int, seed: int, folder: Path) -> None:
    warnings.filterwarnings("ignore", "Constant")  # The experts' actions are clipped.
    shutil.rmtree(folder, ignore_errors=True)
    keys = {"task": "gym", "task.id": "meta_world_env:MetaWorld-v0", "task.kwargs.name": task}
    writer, rng = LeRobotWriter(folder), stream(seed, "demonstrations")
    with open_gym(RunDirectory(folder), composed(keys).settings.task) as env:
        expert = NoisyExpert(env._env.unwrapped, rng)
        while writer.episodes < count:
            env.reset(rng)
            if (episode := run_episode(env, "demo", expert)).end == "success":
                shown = replace(episode, sources=np.full(episode.steps, "script"))
                writer.add(shown, np.arange(episode.steps + 1) == episode.steps)
    writer.finish()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
