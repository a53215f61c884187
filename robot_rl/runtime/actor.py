"""`actor`: practises with the learner's latest weights, and sends it each episode."""

import dataclasses
import gc
from typing import Any

import numpy as np

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Judge
from robot_rl.core.log import say
from robot_rl.core.protocols import Operator
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import has_launcher
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.features import LiveFeatures
from robot_rl.runtime.guide import Guided
from robot_rl.runtime.referee import Referee, deaf_steps
from robot_rl.runtime.seeds import stream
from robot_rl.runtime.station import CORRECTION_S, Station, open_station
from robot_rl.runtime.task_reward import TaskReward
from robot_rl.runtime.uplink import Uplink
from robot_rl.transport.link import ActorEnd
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.pretrained import load_trunk


def act(run: RunDirectory, settings: Settings, page: PageLink | None = None) -> dict[str, Any]:
    pretrained = load_trunk(settings.vision)
    with (
        ActorEnd(run.link_address(settings), settings.link.keys) as link,
        open_station(settings, page) as station,
    ):
        if not has_launcher():
            say(f"Waiting for the learner at {link.address}.")
        uplink = Uplink(link, run, settings, station.waiting, pretrained.sha256())
        actor = Actor(settings, station, uplink, pretrained)
        try:
            if uplink.join():
                actor.practise()
            station.hand_in_reviews()
            uplink.leave()
        finally:
            station.hand_in_reviews()
            uplink.flush()
    return actor.summary()


class Actor:
    def __init__(self, settings: Settings, station: Station, uplink: Uplink, trunk: Bundle) -> None:
        self._settings, self._station, self._uplink = settings, station, uplink
        self._pretrained = trunk
        self._episodes = self._steps = 0
        station.keep_review, station.view.links["learner"] = uplink.amend, uplink.health

    def practise(self) -> None:
        settings, station, uplink = self._settings, self._station, self._uplink
        truth, welcome = station.rig.truth, uplink.welcome
        scenes, exploration, hand = (
            stream(settings.seed, purpose, uplink.steps_done, welcome.actor_number)
            for purpose in ("online scenes", "exploration", "online operator")
        )
        task, features = settings.task, self._features()
        classifier = (
            ClassifierReward(welcome.classifier, features) if task.reward.classifier else None
        )
        reward = TaskReward(task.reward, classifier, self._scripted_key)
        judge: Judge | None = None if task.reward.key and not classifier else task.reward.judge
        env = station.env(reward)
        env.np_random, station.first_direction = scenes, uplink.direction
        driver = self._operator(hand)
        if settings.guide.policy:
            turns = stream(settings.seed, "guide", uplink.steps_done, welcome.actor_number)
            driver = Guided(settings, driver, lambda: uplink.steps_done, turns)
        station.referee = Referee(driver, settings.record.settled_m, deaf_steps=deaf_steps(task))
        if task.reward.key:
            station.referee.allows_success = lambda: reward.awaits_key
        station.view.extras = lambda: reward.status() | {"tally": self._tally()}
        if settings.realtime:
            station.while_still = uplink.take_newest_weights
        # Compile now, with the arm at rest, or the first control step would take a second.
        observation = env.peek()
        CameraPolicy(task, uplink.weights.policy, 0, features, exploration).act(observation)
        reward.succeeded(observation)
        reward.begin_episode()
        gc.freeze()  # A full collection of JAX's and PyTorch's objects would cost a control step.

        while uplink.has_budget():
            station.reset(env)
            features.take()  # Those of a check are no part of the episode.
            if settings.realtime:
                uplink.take_newest_weights()
            else:
                uplink.wait_for_learner()
            if uplink.wait_for_space() or uplink.steps_left <= 0 or station.stopping():
                continue  # After a pause, the scene may be anything.
            welcome = uplink.welcome
            if classifier and classifier.use(welcome.classifier):
                say("The retrained classifier gives the reward from now on.")
            weights = uplink.weights
            policy = CameraPolicy(task, weights.policy, weights.version, features, exploration)
            episode = station.run(env, "online", judge, policy, lambda n: n >= uplink.steps_left)
            if episode is None:
                continue
            features(env.observation)  # With no classifier, nothing has read the last frame.
            steps = episode.steps  # A frozen camera takes some off the end.
            episode = dataclasses.replace(
                episode,
                success_probabilities=np.array(classifier.probabilities[:steps], "f4")
                if classifier
                else None,
                simulator_success=truth.succeeded() if truth else None,
                actor=welcome.actor_name,
                classifier_sha256=welcome.classifier.sha256() if classifier else None,
            )
            uplink.upload(episode, features.take()[: steps + 1])
            self._episodes += 1
            self._steps += episode.steps
        # The learner waits link.timeout_s for an actor, once the budget is spent.
        station.await_corrections(min(CORRECTION_S, settings.link.timeout_s / 2))

    def summary(self) -> dict[str, Any]:
        periods_s, periods_ms = np.array(self._station.periods_s), None
        if len(periods_s):
            values = np.percentile(periods_s, [50, 99, 100]) * 1e3
            periods_ms = dict(zip(("median", "p99", "max"), values.round(1).tolist(), strict=True))
            off_s = np.abs(periods_s - self._settings.task.period_s)
            periods_ms["share_within_10_ms"] = float(np.mean(off_s <= 0.01))
        return {"episodes": self._episodes, "steps": self._steps, "control_period_ms": periods_ms}

    def _features(self) -> LiveFeatures:
        encoder = Encoder(self._pretrained, self._uplink.welcome.encoder)
        return LiveFeatures(encoder, self._settings)

    def _scripted_key(self) -> bool:
        """The scripted operator presses its key when it sees a success."""
        truth = self._station.rig.truth
        return bool(self._settings.operator.scripted and truth and truth.succeeded())

    def _tally(self) -> str:
        minutes, uplink = self._settings.task.robot_minutes, self._uplink
        done, budget = minutes(uplink.steps_done), minutes(uplink.welcome.budget_steps)
        return f"{done:.1f} of {budget:.1f} robot minutes"

    def _operator(self, hand: np.random.Generator) -> Operator | None:
        scripted, truth = self._settings.operator.scripted, self._station.rig.truth
        if scripted is None or truth is None:
            return self._station.person
        from robot_rl.envs.scripted.roles import Supervisor  # A real rig loads no MuJoCo.

        return Supervisor(truth, self._settings.task, scripted, hand)
