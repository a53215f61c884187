"""`eval`: unaided trials of a checkpoint, judged by simulator, classifier or operator."""

import functools
import gc
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from robot_rl.agents.policy import policy_bundle
from robot_rl.core.bundle import joined
from robot_rl.core.episode import Episode, Judge
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_sealed_json
from robot_rl.core.protocols import Camera, Reward
from robot_rl.core.settings import Settings
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.metrics import is_unaided_success
from robot_rl.data.run_directory import FORMAT_VERSION, RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.checkpoints import Checkpoints, load_latest_checkpoints, total_updates
from robot_rl.runtime.features import LiveFeatures
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.referee import NoReward, Referee, as_called, deaf_steps
from robot_rl.runtime.seeds import stream
from robot_rl.runtime.station import Station, open_station
from robot_rl.runtime.task_reward import TaskReward
from robot_rl.runtime.video import OVERVIEW_PX, trial_frames, write_video
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.pretrained import load_pretrained

_FILMED_TRIALS = 5  # The first ones, however they end.


class Evaluation(NamedTuple):
    result: dict[str, Any]
    assisted: int  # Trials in which the operator took over.
    video: Path


class Plan(NamedTuple):
    judge: Judge
    checkpoints: Checkpoints
    encoder: Encoder


def prepare(run: RunDirectory, settings: Settings, judge: Judge | None, best: bool = False) -> Plan:
    """Finds what would stop the trials, before anyone is asked to watch them."""
    judge = chosen_judge(settings, judge)
    checkpoints = load_latest_checkpoints(run.best_dir if best else run.checkpoints_dir)
    if checkpoints is None:
        raise InputError(f"{run.path} has no checkpoint. Run `robot-rl train run={run.path}`.")
    pretrained = load_pretrained(settings.vision.weights)
    return Plan(judge, checkpoints, Encoder(pretrained, load_bundle(run.encoder_file)))


def evaluate(
    run: RunDirectory, settings: Settings, plan: Plan, count: int, page: PageLink | None = None
) -> Evaluation:
    task, (judge, checkpoints, encoder) = settings.task, plan
    features = LiveFeatures(encoder, settings)
    weights = joined({way: policy_bundle(own.agent, own.head) for way, own in checkpoints.items()})
    learned_steps = sum(checkpoint.learned_steps for checkpoint in checkpoints.values())
    noise = stream(settings.seed, "evaluation actions")
    policy = CameraPolicy(task, weights, total_updates(checkpoints), features, noise)
    trials: list[Episode] = []
    film: list[np.ndarray] = []
    try:
        with open_station(settings, page) as station, Progress("eval", count) as progress:
            reward, overview = _reward(run, station.rig, judge, features), _overview(station.rig)
            station.referee = _referee(settings, station, judge)
            station.keep_review = functools.partial(_correct, trials)
            station.view.extras = functools.partial(_status, reward, trials, count, judge)
            env = station.env(reward)
            env.np_random = stream(settings.seed, "evaluation scenes")
            policy.act(first := env.peek())  # Compiles, with the arm at rest.
            reward.succeeded(first)
            gc.freeze()  # A full collection would cost a control step.
            while (number := len(trials) + 1) <= count:
                station.reset(env)
                shots: list[np.ndarray] = []
                is_filmed = number <= _FILMED_TRIALS
                shoot = functools.partial(_shoot, overview if is_filmed else None, shots)
                shoot(0)
                trial = station.run(env, "online", judge, policy, shoot)
                features.take()
                if trial is None or trial.end == "abort":  # Only a stop aborts one.
                    continue
                if is_filmed:
                    film += trial_frames(number, trial, shots)
                trials.append(trial.without_images())
                successes = sum(map(is_unaided_success, trials))
                progress.update(number, f"{successes} of {number} succeeded")
    finally:
        if trials:  # Those that were finished are kept, however the command ends.
            result = summarise(trials) | {
                "judge": judge,
                "robot_minutes": task.robot_minutes(learned_steps),
                "weights_sha256": weights.sha256(),
                "helped_resets": sum(trial.reset_helped for trial in trials),
            }
            for direction in task.directions if task.backward else ():
                own = [trial for trial in trials if trial.direction == direction]
                counts = {"episodes": len(own), "successes": sum(map(is_unaided_success, own))}
                result[direction] = counts
            folder = _new_folder(run.eval_dir)
            names = ("end", "steps", "human_steps", "judge", "direction", "reset_helped")
            ends = [{name: getattr(trial, name) for name in names} for trial in trials]
            details = {"seed": settings.seed, "rig": settings.rig.name, "trials_asked": count}
            details |= {"scene": vars(task.scene), "trials": ends}
            write_sealed_json(folder / "result.json", result | details, FORMAT_VERSION)
    write_video(folder / "video.mp4", film, task.control_hz)
    return Evaluation(result, sum(trial.human_steps > 0 for trial in trials), folder / "video.mp4")


def summarise(trials: Sequence[Episode]) -> dict[str, Any]:
    cycles_s = [trial.steps * trial.period_s for trial in trials if is_unaided_success(trial)]
    interval = binomtest(len(cycles_s), len(trials)).proportion_ci(0.95, method="wilson")
    return {
        "episodes": len(trials),
        "successes": len(cycles_s),
        "interval": [float(interval.low), float(interval.high)],
        "mean_return": sum(float(t.rewards.sum()) for t in trials if not t.human_steps)
        / len(trials),
        "mean_cycle_s": float(np.mean(cycles_s)) if cycles_s else None,
        "peak_force_n": float(max(trial.forces_n.max() for trial in trials)),
    }


def chosen_judge(settings: Settings, asked: Judge | None) -> Judge:
    person, rig = settings.operator.person, settings.rig
    if asked == "simulator" and rig.real:
        raise InputError(f"rig={rig.name} has no simulator. Use judge=operator or classifier.")
    if asked == "operator" and not person:
        raise InputError("judge=operator needs a person, as in operator=keyboard.")
    reward = settings.task.reward
    own: Judge = "classifier" if reward.classifier else "pose"
    judge = asked or ("simulator" if not rig.real else "operator" if person else own)
    if (judge == "classifier" and not reward.classifier) or (judge == "pose" and reward.is_empty):
        raise InputError(f"task.reward has no {judge} to judge by. Use judge=operator.")
    return judge


def _referee(settings: Settings, station: Station, judge: Judge) -> Referee:
    """Anyone may give a trial up, but only its judge may pass it."""
    calls = ("success", "failure", "overrule") if judge == "operator" else ("failure",)
    return Referee(station.person, settled_m=0, deaf_steps=deaf_steps(settings.task), calls=calls)


def _correct(trials: list[Episode], episode_id: str, changes: dict[str, Any]) -> None:
    trials[:] = [as_called(t, changes["verdict"]) if t.id == episode_id else t for t in trials]


def _reward(run: RunDirectory, rig: Rig, judge: Judge, features: LiveFeatures) -> Reward:
    if judge == "operator":
        return NoReward()
    if judge == "pose":
        return TaskReward(rig.task.reward, None)
    if judge == "classifier":
        classifier = ClassifierReward(load_bundle(run.classifier_file), features)
        return TaskReward(rig.task.reward, classifier)
    from robot_rl.envs.twin import SimulatorJudge  # A real rig loads no MuJoCo.

    assert rig.truth
    return SimulatorJudge(rig.truth)


def _overview(rig: Rig) -> Camera | None:
    """Only a twin has a view of the whole cell."""
    if rig.truth is None:
        return None
    from robot_rl.envs.twin_cameras import Canvas, TwinCamera

    model, data = rig.truth.model, rig.truth.data
    return TwinCamera(model, data, Canvas(model), "overview", OVERVIEW_PX)


def _status(reward: Reward, trials: Sequence[Episode], count: int, judge: Judge) -> dict[str, Any]:
    successes = sum(map(is_unaided_success, trials))
    tally = f"{len(trials)}/{count} trials, {successes} unaided successes; the {judge} judges"
    return {"tally": tally} | (reward.status() if isinstance(reward, TaskReward) else {})


def _shoot(camera: Camera | None, shots: list[np.ndarray], steps: int) -> bool:
    if camera:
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
