"""`eval`: unaided trials of the latest checkpoint, judged by the simulator if there is one."""

import dataclasses
import functools
import gc
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest

from robot_rl.agents.policy import policy_bundle
from robot_rl.core.bundle import under
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_json
from robot_rl.core.protocols import Camera, Policy, Reward
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.envs.rig import Rig
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.checkpoints import load_latest_checkpoint
from robot_rl.runtime.features import LiveFeatures
from robot_rl.runtime.loop import run_episode
from robot_rl.runtime.metrics import is_unaided_success
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.rigs import open_rig
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.runtime.seeds import stream
from robot_rl.runtime.video import OVERVIEW_PX, trial_frames, write_video
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.pretrained import load_pretrained

_FILMED_TRIALS = 5  # The first ones, however they end.


def evaluate(run: RunDirectory, settings: Settings, count: int) -> tuple[dict[str, Any], Path]:
    """The result, and the video's path."""
    checkpoint = load_latest_checkpoint(run.checkpoints_dir)
    if checkpoint is None:
        raise InputError(f"{run.path} has no checkpoint. Run `robot-rl train run={run.path}`.")
    task = settings.task
    encoder = Encoder(load_pretrained(settings.vision.weights), load_bundle(run.encoder_file))
    features = LiveFeatures(encoder, task.cameras)
    weights = policy_bundle(under("actor", checkpoint.agent), checkpoint.head)
    noise = stream(settings.seed, "evaluation actions")
    policy = CameraPolicy(weights, checkpoint.updates, features, noise)
    trials: list[Episode] = []
    film: list[np.ndarray] = []
    try:
        with open_rig(settings) as rig, Progress("eval", count) as progress:
            judge, overview = _judge_and_camera(run, rig, features)
            env = rig.env(judge)
            env.np_random = stream(settings.seed, "evaluation scenes")
            policy.act(first := env.peek())  # Compiles, with the arm at rest.
            judge.succeeded(first)
            gc.freeze()  # A full collection would cost a control step.
            while (number := len(trials) + 1) <= count:
                env.reset()
                is_filmed = number <= _FILMED_TRIALS
                trial, shots = _trial(env, policy, overview if is_filmed else None)
                features.take()
                if trial is None:
                    continue
                if is_filmed:
                    film += trial_frames(number, trial, shots)
                trials.append(dataclasses.replace(trial, images={}))
                successes = sum(map(is_unaided_success, trials))
                progress.update(number, f"{successes} of {number} succeeded")
    finally:
        if trials:  # Those that were finished are kept, however the command ends.
            result = summarise(trials) | {
                "judge": "classifier" if settings.rig.real else "simulator",
                "robot_minutes": task.robot_minutes(checkpoint.learned_steps),
                "weights_sha256": weights.sha256(),
            }
            folder = _new_folder(run.eval_dir)
            ends = [{"end": trial.end, "steps": trial.steps} for trial in trials]
            details = {"seed": settings.seed, "rig": settings.rig.name, "trials_asked": count}
            write_json(folder / "result.json", result | details | {"trials": ends})
    write_video(folder / "video.mp4", film, task.control_hz)
    return result, folder / "video.mp4"


def summarise(trials: Sequence[Episode]) -> dict[str, Any]:
    cycles_s = [trial.steps * trial.period_s for trial in trials if is_unaided_success(trial)]
    interval = binomtest(len(cycles_s), len(trials)).proportion_ci(0.95, method="wilson")
    forces_n = np.concatenate([trial.state["force_n"] for trial in trials])
    return {
        "episodes": len(trials),
        "successes": len(cycles_s),
        "interval": [float(interval.low), float(interval.high)],
        "mean_return": float(np.mean([float(trial.rewards.sum()) for trial in trials])),
        "mean_cycle_s": float(np.mean(cycles_s)) if cycles_s else None,
        "peak_force_n": float(np.linalg.norm(forces_n, axis=1).max()),
    }


def _judge_and_camera(
    run: RunDirectory, rig: Rig, features: LiveFeatures
) -> tuple[Reward, Camera | None]:
    """Only a twin has the truth, and a view of the whole cell."""
    if rig.truth is None:
        return ClassifierReward(load_bundle(run.classifier_file), features), None
    from robot_rl.envs.twin import SimulatorJudge
    from robot_rl.envs.twin_cameras import Canvas, TwinCamera

    model, data = rig.truth.model, rig.truth.data
    overview = TwinCamera(model, data, Canvas(model), "overview", OVERVIEW_PX)
    return SimulatorJudge(rig.truth), overview


def _trial(
    env: RobotEnv, policy: Policy, overview: Camera | None
) -> tuple[Episode | None, list[np.ndarray]]:
    if overview is None:
        return run_episode(env, "online", policy), []
    shots = [overview.read().pixels]
    shoot = functools.partial(_shoot, overview, shots)
    return run_episode(env, "online", policy, after_step=shoot), shots


def _shoot(camera: Camera, shots: list[np.ndarray], steps: int) -> bool:
    shots.append(camera.read().pixels)
    return False


def _new_folder(parent: Path) -> Path:
    for number in itertools.count():
        try:
            (parent / f"{number:03d}").mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return parent / f"{number:03d}"
