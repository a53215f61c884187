"""`eval`: unaided trials of the latest checkpoint, judged by the simulator."""

import dataclasses
import functools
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
from robot_rl.core.protocols import Camera
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.envs.twin import SimulatorJudge, Twin
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.checkpoints import load_latest_checkpoint
from robot_rl.runtime.features import LiveFeatures
from robot_rl.runtime.loop import run_episode
from robot_rl.runtime.metrics import is_unaided_success
from robot_rl.runtime.progress import Progress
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
    twin = Twin(task, settings.rig, realtime=settings.pace == "realtime")
    env = twin.env(SimulatorJudge(twin.scene))
    env.np_random = stream(settings.seed, "evaluation scenes")
    overview = twin.camera("overview", OVERVIEW_PX)
    policy.act(env.peek())  # Compiles, with the arm at rest.
    trials: list[Episode] = []
    film: list[np.ndarray] = []
    with Progress("eval", count) as progress:
        for number in range(1, count + 1):
            env.reset()
            if number <= _FILMED_TRIALS:
                shots = [overview.read().pixels]
                shoot = functools.partial(_shoot, overview, shots)
                trial = run_episode(env, "online", policy, after_step=shoot)
                film += trial_frames(number, trial, shots)
            else:
                trial = run_episode(env, "online", policy)
            features.take()
            trials.append(dataclasses.replace(trial, images={}))
            progress.update(number, f"{sum(map(is_unaided_success, trials))} of {number} succeeded")
    result = summarise(trials) | {
        "judge": "simulator",
        "robot_minutes": task.robot_minutes(checkpoint.learned_steps),
        "weights_sha256": weights.sha256(),
    }
    folder = _new_folder(run.eval_dir)
    ends = [{"end": trial.end, "steps": trial.steps} for trial in trials]
    write_json(folder / "result.json", result | {"seed": settings.seed, "trials": ends})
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
