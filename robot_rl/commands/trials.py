"""A checkpoint's trials, for `eval` and `export rollouts=`, on a rig or in Gymnasium."""

import abc
import contextlib
import dataclasses
import gc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robot_rl.agents.plugins import AgentPlugins
from robot_rl.core.episode import Episode, Judge
from robot_rl.core.errors import InputError
from robot_rl.core.protocols import Camera, Reward
from robot_rl.core.seeds import stream
from robot_rl.data.checkpoints import policy_weights, require_checkpoints, total_updates
from robot_rl.data.episode_file import EpisodeSummary, summary_of
from robot_rl.data.evaluations import by_direction, trial_rows
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.metrics import classifier_errors, is_autonomous_success
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.data.verdicts import verdict_figures
from robot_rl.data.video import OVERVIEW_PX
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.gym_adapter import open_gym
from robot_rl.policy import Policy
from robot_rl.rollout.frozen_base import open_base
from robot_rl.rollout.labelling import EpisodeLabeller, NoReward, as_labelled, guard_steps
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.loop import run_episode
from robot_rl.rollout.session import open_session
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree
from robot_rl.vision.features import run_features
from robot_rl.vision.live_features import LiveFeatures

AfterStep = Callable[[int], bool]


class Trials(abc.ABC):
    """Making one checks what could stop the trials, before anyone is asked to watch them."""

    is_filmed = False
    overview: Camera | None = None  # A view of the whole workcell, which only a simulator has.

    def __init__(self, run: RunDirectory, seed: int, purpose: str, count: int, best: bool) -> None:
        self.run, self.seed, self.count = run, seed, count
        self.done: list[Episode] = []  # The caller appends. The operator's relabels are made here.
        checkpoints = require_checkpoints(run, best)
        self.checkpoint = "best" if best else "latest"
        self.verdicts: list[tuple[str, dict[str, Any]]] = []  # Those relabels, by the trial's id.
        self.weights, self.updates = policy_weights(checkpoints), total_updates(checkpoints)
        self.learned_steps = sum(checkpoint.learned_steps for checkpoint in checkpoints.values())
        self._scenes, self._noise = (stream(seed, f"{purpose} {n}") for n in ("scenes", "actions"))

    @abc.abstractmethod
    def open(self, page: PageLink | None) -> contextlib.AbstractContextManager[None]: ...

    @abc.abstractmethod
    def reset(self) -> None: ...

    @abc.abstractmethod
    def take(self, after_step: AfterStep = lambda steps: False) -> Episode | None:
        """Runs one trial. It returns None if the trial was cut short."""

    @abc.abstractmethod
    def is_success(self, trial: Episode) -> bool: ...

    @abc.abstractmethod
    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """This kind's own keys of the result, and the details that only result.json gets."""

    def is_exported(self, trial: Episode) -> bool:
        return self.is_success(trial)

    def await_corrections(self) -> None:  # noqa: B027
        """Gives the operator time to relabel the last trial."""

    def close_labels(self) -> None:  # noqa: B027
        """The last trial can no longer be relabelled."""

    def _make_policy(
        self, settings: AnySettings, task: Any, features: LiveFeatures, base: Any = None
    ) -> Policy:
        plugins = AgentPlugins.build(settings.agent.acting_plugins)
        return Policy(task, self.weights, features, self._noise, self.updates, plugins, base=base)


def make_trials(
    run: RunDirectory,
    settings: AnySettings,
    purpose: str,
    count: int,
    judge: Judge | None,
    best: bool,
    ended_by: Judge | None = None,
) -> Trials:
    if not isinstance(settings, GymSettings):
        judge = chosen_judge(settings, judge)
        if ended_by and judge != "simulator":
            raise InputError(f"ended_by= needs the simulator as judge, and the judge is {judge}.")
        ended_by = chosen_judge(settings, ended_by or judge)
        return RobotTrials(run, settings, purpose, count, judge, best, ended_by)
    if judge or ended_by:
        key = "judge" if judge else "ended_by"
        raise InputError(f"with task=gym, the environment judges. Leave {key}= out.")
    return GymTrials(run, settings, purpose, count, best)


class RobotTrials(Trials, SessionListener):
    is_filmed = True

    def __init__(
        self,
        run: RunDirectory,
        settings: Settings,
        purpose: str,
        count: int,
        judge: Judge,
        best: bool,
        ended_by: Judge,
    ) -> None:
        """`ended_by` is the judge, unless that is the simulator."""
        super().__init__(run, settings.seed, purpose, count, best)
        self._settings, self._judge, self._ended_by = settings, judge, ended_by
        self._as_ended: list[EpisodeSummary] = []  # Before the simulator scored them.
        self._verdicts = None
        if judge == "classifier":
            index = EpisodeIndex.load(run)
            online = [each for each in index.summaries.values() if each.kind == "online"]
            self._verdicts = verdict_figures(online, index.labels)
        self._features = run_features(run, settings, settings.task.cameras)
        self._reward: Reward = NoReward()

    @contextlib.contextmanager
    def open(self, page: PageLink | None) -> Iterator[None]:
        # Anyone may give a trial up, but only its judge may pass it.
        calls = ("success", "failure", "overrule") if self._judge == "operator" else ("failure",)
        labeller = EpisodeLabeller(0, guard_steps=guard_steps(self._settings.task), calls=calls)
        with (
            open_session(settings := self._settings, page, labeller, self) as self._session,
            open_base(settings, self._session.rig) as base,
        ):
            self._policy = self._make_policy(settings, settings.task, self._features, base)
            self._set_up_judge()
            self._env = self._session.env(self._reward)
            self._env.np_random = self._scenes
            self._policy.act(first := self._env.peek())  # Compiles while the arm is at rest.
            self._reward.succeeded(first)
            gc.freeze()  # A full garbage collection would cost a control step.
            yield

    def reset(self) -> None:
        self._session.reset(self._env)

    def take(self, after_step: AfterStep = lambda steps: False) -> Episode | None:
        session = self._session
        self._policy.reset(self._env.direction)
        trial = session.run(
            self._env, "online", self._judge, self._policy, session.person, after_step
        )
        self._features.take()
        if trial is None or trial.end == "abort":  # Only a stop aborts.
            return None
        if classifier := getattr(self._reward, "classifier", None):
            scores = np.array(classifier.probabilities[: trial.steps], "f4")
            trial = dataclasses.replace(trial, success_probabilities=scores)
        if not (truth := session.rig.truth) or self._ended_by != "classifier":
            return trial
        trial = dataclasses.replace(trial, simulator_success=truth.succeeded())
        self._as_ended.append(summary_of(trial))
        if self._judge != "simulator" or trial.end not in ("success", "timeout"):
            return trial
        if trial.simulator_success:
            return trial.ended("success")
        return trial.ended("failure") if trial.end == "success" else trial

    def is_success(self, trial: Episode) -> bool:
        return is_autonomous_success(trial)

    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        task, trials = self._settings.task, self.done
        result: dict[str, Any] = {
            "peak_force_n": float(max(trial.forces_n.max() for trial in trials)),
            "judge": self._judge,
            "robot_minutes": task.robot_minutes(self.learned_steps),
            "helped_resets": sum(trial.reset_helped for trial in trials),
        }
        if self._ended_by != self._judge:
            result["ended_by"] = self._ended_by
        if self._as_ended:
            result["classifier"] = classifier_errors(self._as_ended)
        if self._verdicts:
            result["verdicts"] = self._verdicts
        result |= by_direction(trials, task.backward is not None)
        scene, rig = as_tree(task.scene), self._settings.rig.name
        return result, {"rig": rig, "scene": scene, "trials": trial_rows(trials)}

    def await_corrections(self) -> None:
        self._session.await_corrections()

    def close_labels(self) -> None:
        self._session.labeller.is_final = True

    def save_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        label = changes["verdict"]
        self.verdicts.append((episode_id, changes))
        self.done[:] = [as_labelled(t, label) if t.id == episode_id else t for t in self.done]

    def status(self) -> dict[str, Any]:
        successes = sum(map(self.is_success, self.done))
        tally = f"{len(self.done)}/{self.count} trials, {successes} autonomous successes"
        of_reward: dict[str, Any] = getattr(self._reward, "status", dict)()
        return {"tally": f"{tally}; the {self._judge} judges"} | of_reward

    def _set_up_judge(self) -> None:
        from robot_rl.reward_classifiers.reward import ClassifierReward  # It loads PyTorch.
        from robot_rl.reward_classifiers.task_reward import TaskReward

        settings, truth = self._settings.task.reward, self._session.rig.truth
        if self._ended_by == "classifier":
            classifier = ClassifierReward(load_state_dict(self.run.classifier_file), self._features)
            self._reward = TaskReward(settings, classifier)
        elif self._judge in ("pose", "custom"):
            self._reward = TaskReward(settings, None)
        if truth:  # A real rig loads no MuJoCo.
            from robot_rl.envs.sim.cameras import Canvas, SimCamera
            from robot_rl.envs.sim.twin import SimulatorJudge

            self.overview = SimCamera(
                truth.model, truth.data, Canvas(truth.model), "overview", OVERVIEW_PX
            )
            if self._ended_by == "simulator":
                self._reward = SimulatorJudge(truth)


class GymTrials(Trials):
    def __init__(
        self, run: RunDirectory, settings: GymSettings, purpose: str, count: int, best: bool
    ) -> None:
        super().__init__(run, settings.seed, purpose, count, best)
        self._settings = settings

    @contextlib.contextmanager
    def open(self, page: PageLink | None) -> Iterator[None]:
        with open_gym(self.run, self._settings.task) as self._env:
            spaces = self._env.spaces
            self._features = run_features(self.run, self._settings, spaces.cameras)
            self._policy = self._make_policy(self._settings, spaces, self._features)
            yield

    def reset(self) -> None:
        self._env.reset(self._scenes)
        self._features.take()

    def take(self, after_step: AfterStep = lambda steps: False) -> Episode | None:
        return run_episode(self._env, "online", self._policy, after_step=after_step)

    def is_success(self, trial: Episode) -> bool:
        return bool(trial.simulator_success)

    def is_exported(self, trial: Episode) -> bool:
        """If the environment reports no success, every trial is."""
        return trial.simulator_success is not False

    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        rows = [
            {"end": t.end, "steps": t.steps, "return": float(t.rewards.sum())} for t in self.done
        ]
        result = {
            "reports_success": any(trial.simulator_success is not None for trial in self.done),
            "return_std": float(np.std(np.array([row["return"] for row in rows]))),
            "peak_force_n": None,
            "judge": "environment",
            "steps": self.learned_steps,
            "robot_minutes": self.learned_steps * self.done[0].period_s / 60,
        }
        return result, {"trials": rows}


def roll_out(trials: Trials, page: PageLink | None, keep: Callable[[Episode], bool]) -> None:
    """Runs trials until `keep` returns True. It gets each once the next reset is over."""
    with trials.open(page):
        trials.reset()
        done, has_enough = trials.done, False
        while not has_enough:
            if (trial := trials.take()) is None:
                trials.reset()
                continue
            done.append(trial)
            try:
                trials.reset()
            finally:
                has_enough, done[-1] = keep(done[-1]), done[-1].without_images()
                trials.close_labels()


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
