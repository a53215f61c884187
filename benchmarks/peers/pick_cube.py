"""Our learner or LeRobot's on gym-hil's PandaPickCube, from state, with the cube placed
at random. It prints a JSON line.

It runs in LeRobot's venv, since gym-hil needs an older MuJoCo: see docs/results.md.

Both get the same 20 scripted demonstrations and the same scaled observations, no corrections, and
their updates for an episode when it ends. With no camera, ours has no guidance.
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import argparse
import json
import time
from collections.abc import Callable
from types import SimpleNamespace

import gym_hil  # noqa: F401
import gymnasium
import numpy as np
import torch
from lerobot_sac import STATE, LeRobotSac

from robot_rl.agents import sac
from robot_rl.agents.config import for_robot
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.replay_buffer import ReplayBuffer, transitions
from robot_rl.settings.compose import compose

_DEMOS, _TRIALS, _FIRST_UPDATE_AT = 20, 20, 100
_OPEN, _CLOSE = 0.0, 2.0
Act = Callable[[np.ndarray], np.ndarray]


def play(env: gymnasium.Env, act: Act) -> SimpleNamespace:
    seen, actions, rewards, is_over = [env.reset()[0]], [], [], False
    while not is_over:
        actions.append(act(_row(seen[-1])))
        observation, reward, is_terminal, is_cut, _ = env.step(actions[-1])
        seen.append(observation)
        rewards.append(reward)
        is_over = is_terminal or is_cut
    arrays = np.array([_row(each) for each in seen]), np.array(actions), np.array(rewards)
    return SimpleNamespace(rows=arrays[0], actions=arrays[1], rewards=arrays[2], done=is_terminal)


def _row(observation: dict) -> np.ndarray:
    return np.concatenate([observation["agent_pos"], observation["environment_state"]])


def scripted(rng: np.random.Generator) -> Act:
    """Over the cube, down, close, and up, with an unsteady hand."""
    steps_closed = 0

    def act(row: np.ndarray) -> np.ndarray:
        nonlocal steps_closed
        to_cube_m = row[-3:] - row[-6:-3]
        steps_closed += steps_closed > 0 or np.linalg.norm(to_cube_m) < 0.012
        hover_m = [0, 0, 2 * max(0, np.linalg.norm(to_cube_m[:2]) - 0.01)]
        motion = np.array([0, 0, 1]) if steps_closed > 3 else 15 * (to_cube_m + hover_m)
        return np.append(np.clip(rng.normal(motion, 0.1), -1, 1), _CLOSE if steps_closed else _OPEN)

    return act


class Ours:
    """The default settings. The gripper is a fourth continuous action."""

    def __init__(self, inputs: int, steps: int, seed: int) -> None:
        self._config = config = for_robot(compose({"agent": "rlpd", "agent.use_cameras": "false"}))
        self._hyper = config.sac._replace(target_entropy=config.sac.target_entropy * 4 / 6)
        self._rng = np.random.default_rng(seed)
        self._state = sac.init(self._hyper, inputs, 4, self._rng)
        self._replay = ReplayBuffer(steps)

    def act(self, row: np.ndarray) -> np.ndarray:
        action = squashed_gaussian(self._state.actor, row, self._rng.normal(size=4))[0]
        return np.asarray(action) + np.array([0, 0, 0, 1])

    def add(self, played: SimpleNamespace, rows: np.ndarray, is_demo: bool) -> None:
        episode = SimpleNamespace(
            kind="demo" if is_demo else "online",
            steps=len(played.actions),
            human_steps=0,
            by_operator=np.full(len(played.actions), is_demo),
            actions=played.actions - [0, 0, 0, 1],
            rewards=played.rewards,
            is_terminal=played.done,
            end="success" if played.rewards[-1] else "timeout",
            state={},
            is_imported=False,
        )
        config = self._config
        self._replay.add(
            episode, transitions(episode, rows, config.n_step, config.discount, config.layout)
        )

    def update(self) -> None:
        config = self._config
        batches = self._replay.sample(self._rng, config.updates_per_step, config.batch_size)
        self._state, metrics = sac.update(self._hyper, self._state, batches)
        metrics["value"].block_until_ready()


class Theirs:
    """With its discrete critic for the gripper."""

    def __init__(self, inputs: int, steps: int, seed: int) -> None:
        torch.manual_seed(seed)
        self._sac = LeRobotSac({STATE: (inputs,)}, 3, steps, utd_ratio=1, num_discrete_actions=3)
        self.update = self._sac.update

    def act(self, row: np.ndarray) -> np.ndarray:
        return self._sac.act({STATE: row})

    def add(self, played: SimpleNamespace, rows: np.ndarray, is_demo: bool) -> None:
        for step, (action, reward) in enumerate(zip(played.actions, played.rewards, strict=True)):
            is_last, now, later = (
                step == len(rows) - 2,
                {STATE: rows[step]},
                {STATE: rows[step + 1]},
            )
            ends = is_last and played.done, is_last and not played.done
            self._sac.add(is_demo, now, action, reward, later, *ends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learner", choices=("ours", "lerobot"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=4000)
    options = parser.parse_args()
    env = gymnasium.make(
        "gym_hil/PandaPickCube-v0", reset_delay_seconds=0, random_block_position=True
    )
    np.random.seed(options.seed)  # gym-hil places the cube by it.
    rng = np.random.default_rng(options.seed)
    demos = [play(env, scripted(rng)) for _ in range(_DEMOS)]
    shown = np.concatenate([demo.rows for demo in demos])
    middle, reach = (shown.max(0) + shown.min(0)) / 2, np.maximum(np.ptp(shown, axis=0) / 2, 0.05)

    def scaled(rows: np.ndarray) -> np.ndarray:
        return ((rows - middle) / reach).astype(np.float32)

    kind = Ours if options.learner == "ours" else Theirs
    learner = kind(len(middle), options.steps + len(shown), options.seed)
    for demo in demos:
        learner.add(demo, scaled(demo.rows), is_demo=True)
    curve, steps, learning_s = [], 0, 0.0
    while steps < options.steps:
        played = play(env, lambda row: learner.act(scaled(row)))
        learner.add(played, scaled(played.rows), is_demo=False)
        started_s, before, steps = time.process_time(), steps, steps + len(played.actions)
        for _ in range(max(before, _FIRST_UPDATE_AT), min(steps, options.steps)):
            learner.update()
        learning_s += time.process_time() - started_s
        curve.append([steps, int(played.rewards[-1])])
    trials = [play(env, lambda row: learner.act(scaled(row))) for _ in range(_TRIALS)]
    counts = {"demo_successes": demos, "successes": trials}
    result = {name: sum(int(each.rewards[-1]) for each in group) for name, group in counts.items()}
    result |= {"trials": _TRIALS, "learning_s": round(learning_s), "curve": curve}
    print(json.dumps(vars(options) | result))


if __name__ == "__main__":
    main()
