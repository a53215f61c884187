"""Compares offline RL with cloning on mixed data, and prints a JSON line for each evaluation.

python benchmarks/offline.py runs/offline push_puck --seed 8 --minutes 0 2 4

The data is 10 demonstrations with their near misses, and 60 imported attempts by a careless
scripted operator, which often pushes the wrong way for about a second. `cloning` is the default
agent, which imitates the successes. `offline` runs `pretrain` first. Both then train online, with
interventions. Run it again to go on.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

import numpy as np
from learning import robot_rl

from robot_rl.core.protocols import OperatorInput
from robot_rl.core.seeds import stream
from robot_rl.data.external.lerobot.writer import LeRobotWriter
from robot_rl.envs.factory import simulator
from robot_rl.rollout.loop import run_episode
from robot_rl.settings.compose import compose

DEMOS, ATTEMPTS, MISTAKE_STEPS = 10, 60, (5, 15)
MISTAKES_PER_STEP = 0.01, 0.1  # Drawn for each attempt.


class Careless:
    source = "script"

    def __init__(self, careful, layout, rng: np.random.Generator) -> None:
        self._careful, self._columns, self._rng = careful, layout.motion_columns, rng

    def begin_episode(self) -> None:
        self._careful.begin_episode()
        self._rate, self._steps_left = self._rng.uniform(*MISTAKES_PER_STEP), 0

    def act(self, observation) -> OperatorInput:
        action, rng = self._careful.act(observation).action, self._rng
        if not self._steps_left and rng.random() < self._rate:
            self._steps_left = rng.integers(*MISTAKE_STEPS)
            self._push = rng.uniform(-0.6, 0.6, len(self._columns))
        if self._steps_left:
            self._steps_left -= 1
            action[self._columns] = (self._push + rng.normal(0, 0.05, len(self._push))).clip(-1, 1)
        return OperatorInput(action)


def write_attempts(task: str, seed: int, folder: Path) -> int:
    """Returns how many succeeded."""
    settings, rng = compose({"task": task}), stream(seed, "careless attempts")
    sim = simulator(settings.task, settings.rig)
    from robot_rl.envs.sim.operators import Demonstrator
    from robot_rl.envs.sim.twin import SimulatorJudge

    env, writer, successes = sim.env(judge := SimulatorJudge(sim.scene)), LeRobotWriter(folder), 0
    careful = Demonstrator(sim.scene, settings.task, settings.operator.scripted, rng)
    env.np_random = rng
    for _ in range(ATTEMPTS):
        env.reset()
        episode = run_episode(env, "demo", None, Careless(careful, settings.task.layout, rng))
        writer.add(episode, np.array(judge.labels))
        successes += episode.end == "success"
    writer.finish()
    return successes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("task")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--minutes", type=float, nargs="+", default=[0])
    parser.add_argument("--agents", nargs="+", default=["cloning", "offline"])
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    folder, task, seed = (
        options.folder / f"{options.task}-{options.seed}",
        options.task,
        options.seed,
    )
    data = folder / "data"
    if not (done := folder / "successes.txt").exists():
        shutil.rmtree(folder, ignore_errors=True)
        keys = f"task={task}", f"seed={seed}", f"episodes={DEMOS}", "record.check=false"
        robot_rl("record", f"run={data}", *keys)
        successes = write_attempts(task, seed, folder / "attempts")
        robot_rl("import", f"run={data}", f"source={folder / 'attempts'}")
        robot_rl("classifier", f"run={data}")
        done.write_text(str(successes))
    for agent in options.agents:
        run = f"run={folder / agent}"
        if not (folder / agent).exists():
            locks = shutil.ignore_patterns(".lock")
            shutil.copytree(data, folder / agent, copy_function=os.link, ignore=locks)
            if agent == "offline":
                robot_rl("pretrain", run)
        for minutes in options.minutes:
            if not (file := folder / f"{agent}-{minutes:g}.json").exists():
                train = robot_rl("train", run, f"robot_minutes={minutes}")
                trials = robot_rl("eval", run, f"episodes={options.trials}", "ended_by=classifier")
                names = {"task": task, "seed": seed, "agent": agent}
                names["successful_attempts"] = int(done.read_text())
                file.write_text(json.dumps(names | {"eval": trials, "train": train}))
            print(file.read_text(), flush=True)


if __name__ == "__main__":
    main()
