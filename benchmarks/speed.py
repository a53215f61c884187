"""Times a twin step, the policy with the classifier, and an update, on a trained run.

The run needs at least two robot minutes.

python benchmarks/speed.py run=runs/peg
"""

from robot_rl.cli.main import use_one_thread

use_one_thread()

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Iterator

import numpy as np

from robot_rl.cli.arguments import parse
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.verdicts import Verdicts
from robot_rl.envs.twin import SimulatorJudge, Twin
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.checkpoints import load_latest_checkpoints
from robot_rl.runtime.features import FeatureCache, LiveFeatures
from robot_rl.runtime.training import Training
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.pretrained import load_pretrained

_WARM_UP, _STEPS = 20, 1000


@contextlib.contextmanager
def timed(times_ms: list[float]) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    times_ms.append((time.perf_counter() - started_s) * 1e3)


def time_acting(run: RunDirectory, settings: Settings, training: Training) -> dict[str, list]:
    """In real episodes, so that contacts count."""
    encoder = Encoder(load_pretrained(settings.vision.weights), load_bundle(run.encoder_file))
    features = LiveFeatures(encoder, settings.task.cameras)
    policy = CameraPolicy(settings.task, training.policy(), 0, features, np.random.default_rng(0))
    reward = ClassifierReward(load_bundle(run.classifier_file), features)
    twin = Twin(settings.task, settings.rig)
    env = twin.env(SimulatorJudge(twin.scene))
    env.reset(seed=0)
    twin_ms, networks_ms = [], []
    for _ in range(_WARM_UP + _STEPS):
        with timed(networks_ms):
            reward.succeeded(env.observation)
            action = policy.act(env.observation)
        with timed(twin_ms):
            end = env.step(action)[4]["end"]
        if end:
            env.reset()
            features.take()
    return {"twin_step": twin_ms, "policy_and_classifier": networks_ms}


def time_learning(settings: Settings, training: Training) -> dict[str, list]:
    """Sampling from replay is included."""
    step_ms = []
    for _ in range(_WARM_UP + _STEPS):
        with timed(step_ms):
            training.work()
    ratio = settings.agent.updates_per_step
    return {"all_updates_of_a_step": step_ms, "update": [ms / ratio for ms in step_ms]}


def main() -> None:
    call = parse(["info", *sys.argv[1:]])
    run, settings, store = call.run, call.settings, EpisodeStore(call.run.episodes_dir)
    # The trained weights and the whole replay, with all of its updates still to do.
    checkpoint = load_latest_checkpoints(run.checkpoints_dir)["forward"]
    rewound = dataclasses.replace(checkpoint, learned_steps=0, owed_steps=_WARM_UP + _STEPS)
    cache = FeatureCache(run, settings, store)
    training = Training(settings, cache, store.outlines(), rewound, Verdicts())
    times_ms = time_acting(run, settings, training) | time_learning(settings, training)
    for name, times in times_ms.items():
        mean, p99 = np.mean(times[_WARM_UP:]), np.percentile(times[_WARM_UP:], 99)
        print(json.dumps({"work": name, "mean_ms": round(mean, 1), "p99_ms": round(p99, 1)}))


if __name__ == "__main__":
    main()
