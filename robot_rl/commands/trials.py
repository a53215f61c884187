"""A checkpoint on the rig with no help, judged by simulator, classifier or operator."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from robot_rl.agents.camera_policy import CameraPolicy
from robot_rl.agents.policy import policy_state_dict
from robot_rl.core.episode import Episode, Judge
from robot_rl.core.errors import InputError
from robot_rl.core.protocols import Reward
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict, joined
from robot_rl.data.checkpoints import Checkpoints, require_checkpoints, total_updates
from robot_rl.data.metrics import is_autonomous_success
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.reward_classifiers.task_reward import TaskReward
from robot_rl.rollout.labelling import EpisodeLabeller, NoReward, as_called, deaf_steps
from robot_rl.rollout.session import RobotSession, open_session
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.features import LiveFeatures
from robot_rl.vision.pretrained import load_backbone


class Plan(NamedTuple):
    judge: Judge
    checkpoints: Checkpoints
    encoder: Encoder


def prepare(run: RunDirectory, settings: Settings, judge: Judge | None, best: bool = False) -> Plan:
    """Finds what would stop the trials, before anyone is asked to watch them."""
    judge, checkpoints = chosen_judge(settings, judge), require_checkpoints(run, best)
    encoder = Encoder(load_backbone(settings.vision), load_state_dict(run.encoder_file))
    return Plan(judge, checkpoints, encoder)


def policy_weights(checkpoints: Checkpoints) -> StateDict:
    return joined({way: policy_state_dict(own.agent, own.head) for way, own in checkpoints.items()})


class Trials(NamedTuple):
    session: RobotSession
    reset: Callable[[], None]
    take: Callable[..., Episode | None]  # With an `after_step`. None if it was cut short.


@contextlib.contextmanager
def open_trials(
    run: RunDirectory,
    settings: Settings,
    plan: Plan,
    page: PageLink | None,
    purpose: str,
    done: list[Episode],
    count: int,
) -> Iterator[Trials]:
    """The caller adds to `done`, where the operator's overrules are then made."""
    task, (judge, checkpoints, encoder) = settings.task, plan
    features, noise = LiveFeatures(encoder, settings), stream(settings.seed, f"{purpose} actions")
    weights, version = policy_weights(checkpoints), total_updates(checkpoints)
    policy = CameraPolicy(task, weights, version, features, noise)
    with open_session(settings, page) as session:
        reward = _reward(run, session.rig, judge, features)
        session.labeller = _labeller(settings, session, judge)
        session.keep_review = functools.partial(_correct, done)
        session.view.extras = functools.partial(_status, reward, done, count, judge)
        env = session.env(reward)
        env.np_random = stream(settings.seed, f"{purpose} scenes")
        policy.act(first := env.peek())  # Compiles, with the arm at rest.
        reward.succeeded(first)
        gc.freeze()  # A full collection would cost a control step.

        def take(after_step: Callable[[int], bool] = lambda steps: False) -> Episode | None:
            trial = session.run(env, "online", judge, policy, after_step)
            features.take()
            return None if trial is None or trial.end == "abort" else trial  # Only a stop aborts.

        yield Trials(session, functools.partial(session.reset, env), take)


def roll_out(
    run: RunDirectory,
    settings: Settings,
    plan: Plan,
    page: PageLink | None,
    count: int,
    keep: Callable[[Episode], bool],
) -> None:
    """Hands each trial to `keep` after the next reset, during which it may still be overruled."""
    done: list[Episode] = []
    with open_trials(run, settings, plan, page, "rollout", done, count) as cell:
        cell.reset()
        has_enough = False
        while not has_enough:
            if (trial := cell.take()) is None:
                cell.reset()
                continue
            done.append(trial)
            try:
                cell.reset()
            finally:
                has_enough, done[-1] = keep(done[-1]), done[-1].without_images()
                cell.session.labeller.is_final = True


def chosen_judge(settings: Settings, asked: Judge | None) -> Judge:
    person, rig = settings.operator.person, settings.rig
    if asked == "simulator" and rig.real:
        raise InputError(f"rig={rig.name} has no simulator. Use judge=operator or classifier.")
    if asked == "operator" and not person:
        raise InputError("judge=operator needs a person, as in operator=keyboard.")
    reward = settings.task.reward
    judge = asked or ("simulator" if not rig.real else "operator" if person else reward.judge)
    has = {"classifier": reward.classifier, "pose": not reward.is_empty, "custom": reward.custom}
    if not has.get(judge, True):
        raise InputError(f"task.reward has no {judge} to judge by. Use judge=operator.")
    return judge


def _labeller(settings: Settings, session: RobotSession, judge: Judge) -> EpisodeLabeller:
    """Anyone may give a trial up, but only its judge may pass it."""
    calls = ("success", "failure", "overrule") if judge == "operator" else ("failure",)
    return EpisodeLabeller(
        session.person, settled_m=0, deaf_steps=deaf_steps(settings.task), calls=calls
    )


def _correct(trials: list[Episode], episode_id: str, changes: dict[str, Any]) -> None:
    trials[:] = [as_called(t, changes["verdict"]) if t.id == episode_id else t for t in trials]


def _reward(run: RunDirectory, rig: Rig, judge: Judge, features: LiveFeatures) -> Reward:
    if judge == "operator":
        return NoReward()
    if judge in ("pose", "custom"):
        return TaskReward(rig.task.reward, None)
    if judge == "classifier":
        classifier = ClassifierReward(load_state_dict(run.classifier_file), features)
        return TaskReward(rig.task.reward, classifier)
    from robot_rl.envs.sim.twin import SimulatorJudge  # A real rig loads no MuJoCo.

    assert rig.truth
    return SimulatorJudge(rig.truth)


def _status(reward: Reward, trials: Sequence[Episode], count: int, judge: Judge) -> dict[str, Any]:
    successes = sum(map(is_autonomous_success, trials))
    tally = f"{len(trials)}/{count} trials, {successes} unaided successes; the {judge} judges"
    return {"tally": tally} | (reward.status() if isinstance(reward, TaskReward) else {})
