"""Counts the resets that need help, in a row, and prints a JSON line for each task.

python benchmarks/resets.py peg_insert --resets 200

Between them the scripted operator plays in turn: to a success, to a near miss, and to a random
moment, followed by a second of random actions. So a reset meets worse than a trained policy leaves.
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import argparse
import json
from collections import Counter

import numpy as np

from robot_rl.core.protocols import OperatorInput
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.compose import compose

choose_gl_backend()

from robot_rl.envs.sim.operators import Demonstrator, NearMisser
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.loop import run_episode


class Fumbler(Demonstrator):
    def begin_episode(self) -> None:
        super().begin_episode()
        self._good_steps = self._rng.integers(self._task.max_steps // 3)

    def act(self, observation):
        self._good_steps -= 1
        if self._good_steps >= 0:
            return super().act(observation)
        action = self._rng.uniform(-0.6, 0.6, self._layout.size)
        return OperatorInput(action, "abort" if self._good_steps <= -10 else None)


def count(task: str, resets: int, seed: int) -> dict:
    settings = compose({"task": task, "task.image_size_px": "32"})
    sim, rng = SimRig(settings.task, settings.rig), np.random.default_rng(seed)
    env = sim.env(SimulatorJudge(sim.scene))
    env.reset(seed=seed)
    done, helped, simulated_s = Counter(), Counter(), 0.0
    for number in range(resets):
        role = (Demonstrator, NearMisser, Fumbler)[number % 3]
        run_episode(env, "demo", None, role(sim.scene, env.task, settings.operator.scripted, rng))
        simulated_s -= sim.scene.data.time
        env.reset()
        simulated_s += sim.scene.data.time
        done[role.__name__] += 1
        helped[role.__name__] += env.reset_helped
    return {
        "task": task,
        "resets": done,
        "helped": helped,
        "mean_s": round(simulated_s / resets, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--resets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for task in options.tasks:
        print(json.dumps(count(task, options.resets, options.seed)), flush=True)


if __name__ == "__main__":
    main()
