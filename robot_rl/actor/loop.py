"""`actor`: practises with the learner's latest weights, and sends it each episode."""

import dataclasses
import gc
from typing import Any

import numpy as np

from robot_rl.actor.client import LearnerClient
from robot_rl.agents.camera_policy import CameraPolicy
from robot_rl.core.episode import Judge
from robot_rl.core.log import log
from robot_rl.core.protocols import Operator
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict
from robot_rl.core.stopping import has_launcher
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.reward_classifiers.task_reward import TaskReward
from robot_rl.rollout.guide import Guided
from robot_rl.rollout.labelling import EpisodeLabeller, deaf_steps
from robot_rl.rollout.session import CORRECTION_S, RobotSession, open_session
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.features import LiveFeatures
from robot_rl.vision.pretrained import load_backbone


def act(run: RunDirectory, settings: Settings, page: PageLink | None = None) -> dict[str, Any]:
    pretrained = load_backbone(settings.vision)
    with (
        ActorEnd(run.link_address(settings), settings.link.keys) as link,
        open_session(settings, page) as session,
    ):
        if not has_launcher():
            log(f"Waiting for the learner at {link.address}.")
        client = LearnerClient(link, run, settings, session.waiting, pretrained.sha256())
        actor = Actor(settings, session, client, pretrained)
        try:
            if client.join():
                actor.practise()
            session.flush_label_updates()
            client.leave()
        finally:
            session.flush_label_updates()
            client.flush()
    return actor.summary()


class Actor:
    def __init__(
        self, settings: Settings, session: RobotSession, client: LearnerClient, trunk: StateDict
    ) -> None:
        self._settings, self._session, self._client = settings, session, client
        self._pretrained = trunk
        self._episodes = self._steps = 0
        session.keep_review, session.view.links["learner"] = client.amend, client.health

    def practise(self) -> None:
        settings, session, client = self._settings, self._session, self._client
        truth, welcome = session.rig.truth, client.welcome
        scenes, exploration, hand = (
            stream(settings.seed, purpose, client.steps_done, welcome.actor_number)
            for purpose in ("online scenes", "exploration", "online operator")
        )
        task, features = settings.task, self._features()
        classifier = (
            ClassifierReward(welcome.classifier, features) if task.reward.classifier else None
        )
        reward = TaskReward(task.reward, classifier, self._scripted_key)
        judge: Judge | None = None if task.reward.key and not classifier else task.reward.judge
        env = session.env(reward)
        env.np_random, session.first_direction = scenes, client.direction
        driver = self._operator(hand)
        if settings.guide.policy:
            turns = stream(settings.seed, "guide", client.steps_done, welcome.actor_number)
            driver = Guided(settings, driver, lambda: client.steps_done, turns)
        session.labeller = EpisodeLabeller(
            driver, settings.record.settled_m, deaf_steps=deaf_steps(task)
        )
        if task.reward.key:
            session.labeller.allows_success = lambda: reward.awaits_key
        session.view.extras = lambda: reward.status() | {"tally": self._tally()}
        if settings.realtime:
            session.while_still = client.take_newest_weights
        # Compile now, with the arm at rest, or the first control step would take a second.
        observation = env.peek()
        CameraPolicy(task, client.weights.policy, 0, features, exploration).act(observation)
        reward.succeeded(observation)
        reward.begin_episode()
        gc.freeze()  # A full collection of JAX's and PyTorch's objects would cost a control step.

        while client.has_budget():
            session.reset(env)
            features.take()  # Those of a check are no part of the episode.
            if settings.realtime:
                client.take_newest_weights()
            else:
                client.wait_for_learner()
            if client.wait_for_space() or client.steps_left <= 0 or session.stopping():
                continue  # After a pause, the scene may be anything.
            welcome = client.welcome
            if classifier and classifier.use(welcome.classifier):
                log("The retrained classifier gives the reward from now on.")
            weights = client.weights
            policy = CameraPolicy(task, weights.policy, weights.version, features, exploration)
            episode = session.run(env, "online", judge, policy, lambda n: n >= client.steps_left)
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
            client.upload(episode, features.take()[: steps + 1])
            self._episodes += 1
            self._steps += episode.steps
        # The learner waits link.timeout_s for an actor, once the budget is spent.
        session.await_corrections(min(CORRECTION_S, settings.link.timeout_s / 2))

    def summary(self) -> dict[str, Any]:
        periods_s, periods_ms = np.array(self._session.periods_s), None
        if len(periods_s):
            values = np.percentile(periods_s, [50, 99, 100]) * 1e3
            periods_ms = dict(zip(("median", "p99", "max"), values.round(1).tolist(), strict=True))
            off_s = np.abs(periods_s - self._settings.task.period_s)
            periods_ms["share_within_10_ms"] = float(np.mean(off_s <= 0.01))
        return {"episodes": self._episodes, "steps": self._steps, "control_period_ms": periods_ms}

    def _features(self) -> LiveFeatures:
        encoder = Encoder(self._pretrained, self._client.welcome.encoder)
        return LiveFeatures(encoder, self._settings)

    def _scripted_key(self) -> bool:
        """The scripted operator presses its key when it sees a success."""
        truth = self._session.rig.truth
        return bool(self._settings.operator.scripted and truth and truth.succeeded())

    def _tally(self) -> str:
        minutes, client = self._settings.task.robot_minutes, self._client
        done, budget = minutes(client.steps_done), minutes(client.welcome.budget_steps)
        return f"{done:.1f} of {budget:.1f} robot minutes"

    def _operator(self, hand: np.random.Generator) -> Operator | None:
        scripted, truth = self._settings.operator.scripted, self._session.rig.truth
        if scripted is None or truth is None:
            return self._session.person
        from robot_rl.envs.sim.scripted.roles import Supervisor  # A real rig loads no MuJoCo.

        return Supervisor(truth, self._settings.task, scripted, hand)
