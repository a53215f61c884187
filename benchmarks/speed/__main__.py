"""Times the parts of acting and learning on a trained run, and prints a JSON line for each.

python benchmarks/speed runs/peg --lerobot LEROBOT_VENV/bin/python
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import argparse
import dataclasses
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from arithmetic import matmuls_alone, mean_ms, peak_gflop_s, torch_gflop

from robot_rl.agents import residual, sac
from robot_rl.agents.agent import Agent
from robot_rl.agents.config import for_robot
from robot_rl.agents.replay_buffer import Batch
from robot_rl.cli.arguments import parse
from robot_rl.core.state_dict import StateDict
from robot_rl.data.checkpoints import policy_weights, require_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Labels
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.learner.robot_trainers import robot_trainer
from robot_rl.learner.trainer import Trainer
from robot_rl.policy import Policy
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.device import best_device
from robot_rl.vision.features import FeatureCache, run_features

_STEPS = 300


def show(work: str, **figures: object) -> None:
    rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps({"work": work} | rounded), flush=True)


def time_whole_learner(run: RunDirectory, settings: Settings) -> Trainer:
    """All of the run again, from pixels: encoding, fitting, compiling and the updates."""
    shutil.rmtree(run.cache_dir, ignore_errors=True)
    store, started_s = EpisodeStore(run.episodes_dir), time.perf_counter()
    cache = FeatureCache(run, settings, store)
    training = robot_trainer(settings, cache, store.summaries(), None, Labels())
    while training.has_work:
        training.train_step()
    spent_ms, updates = (time.perf_counter() - started_s) * 1e3, training.updates
    show("whole learner", updates=updates, update_ms=spent_ms / updates)
    row, features = training.replay.online.take(np.arange(1)), cache.get(training._examples()[0])
    show("a step", replay_bytes=sum(c.nbytes for c in row.columns), cached_bytes=features[0].nbytes)
    return training


def time_update(settings: Settings, training: Trainer, hidden_sizes: tuple[int, ...]) -> None:
    """For each critic update, with sampling and its part of the policy's."""
    agent, rng = (
        dataclasses.replace(settings.agent, hidden_sizes=hidden_sizes),
        np.random.default_rng(0),
    )
    config, encoder = for_robot(dataclasses.replace(settings, agent=agent)), training.encoder
    learner = Agent(config, encoder, rng)

    def sample() -> Batch:
        return encoder.prepare(
            training.replay.sample(rng, agent.updates_per_step, agent.batch_size), rng
        )

    update = functools.partial(residual.update, config.sac, rewarded_fraction=1.0)
    if agent.method != "residual":
        update = functools.partial(sac.update, config.sac)
    gflop, alone_ms = matmuls_alone(update, learner._state, sample())
    step_ms, ratio = mean_ms(lambda: learner.update(sample(), rng), _STEPS), agent.updates_per_step
    figures = {"update_ms": step_ms / ratio, "matmuls_alone_ms": alone_ms / ratio}
    show("update", hidden_sizes=hidden_sizes, **figures, gflop_s=gflop / step_ms * 1e3)


def time_acting(run: RunDirectory, settings: Settings, weights: StateDict) -> None:
    """In real episodes, so that contacts count."""
    features = run_features(run, settings, settings.task.cameras)
    policy = Policy(settings.task, weights, features, np.random.default_rng(0))
    reward = ClassifierReward(load_state_dict(run.classifier_file), features)
    twin = SimRig(settings.task, settings.rig)
    env, times_s = twin.env(SimulatorJudge(twin.scene)), []
    env.reset(seed=0)
    for _ in range(1 + _STEPS):
        marks_s = [time.perf_counter()]
        reward.succeeded(env.observation)
        action = policy.act(env.observation)
        marks_s.append(time.perf_counter())
        end = env.step(action)[4]["end"]
        times_s.append(np.diff([*marks_s, time.perf_counter()]))
        if end:
            env.reset()
            features.take()
    for work, ms in zip(
        ("action and reward", "twin step"), 1e3 * np.array(times_s[1:]).T, strict=True
    ):
        show(work, ms=ms.mean(), p99_ms=np.percentile(ms, 99))
    show("rendering", ms=mean_ms(lambda: [each.read() for each in twin.cameras.values()], _STEPS))
    trunk = functools.partial(features.of, env.observation.images)
    trunk_ms = mean_ms(trunk, _STEPS)
    show("trunk", ms=trunk_ms, gflop_s=torch_gflop(trunk) / trunk_ms * 1e3)


def time_start(run: RunDirectory, steps: int) -> None:
    """Of a `train` that takes one more step, without and then with JAX's compiled code."""
    compiled = {"JAX_COMPILATION_CACHE_DIR": str(run.path.parent / "compiled")}
    for more, work in enumerate(("first start", "later start"), 1):
        words = "-m", "robot_rl", "train", f"run={run.path}", f"steps={steps + more}", "pace=fast"
        started_s, line = time.perf_counter(), [sys.executable, "-P", *words]
        subprocess.run(line, env=os.environ | compiled, capture_output=True, check=True)
        show(work, s=time.perf_counter() - started_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "run", type=Path, help="of the default agent, or agent=rlpd with no gripper"
    )
    parser.add_argument("--lerobot", help="a Python that has lerobot[hilserl], to time it too")
    parser.add_argument("--acting", action="store_true", help="only that")
    options = parser.parse_args()
    if options.acting:
        call = parse(["info", f"run={options.run}"])
        time_acting(call.run, call.settings, policy_weights(require_checkpoints(call.run)))
        return
    devices = {"jax": jax.devices()[0].device_kind, "torch": best_device().type}
    show("matrix multiply", gflop_s=peak_gflop_s(), **devices)
    with tempfile.TemporaryDirectory() as folder:
        call = parse(["info", f"run={shutil.copytree(options.run, Path(folder, 'run'))}"])
        training = time_whole_learner(call.run, call.settings)
        for sizes in (call.settings.agent.hidden_sizes, (256, 256)):  # The second are LeRobot's.
            time_update(call.settings, training, sizes)
        time_acting(call.run, call.settings, training.policy())
        time_start(call.run, training.learned_steps)
    if options.lerobot:
        script = Path(__file__).parents[1] / "peers" / "lerobot_cost.py"
        subprocess.run([options.lerobot, script], check=True)


if __name__ == "__main__":
    main()
