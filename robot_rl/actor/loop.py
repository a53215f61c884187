"""`actor`: runs the policy with the learner's latest weights, and uploads each episode."""

import dataclasses
import functools
import gc
from typing import Any

import numpy as np

from robot_rl.actor.client import LearnerClient
from robot_rl.actor.questions import reason_to_ask
from robot_rl.agents.plugins import AgentPlugins
from robot_rl.core.episode import Episode, Judge
from robot_rl.core.log import log
from robot_rl.core.protocols import Operator
from robot_rl.core.seeds import stream
from robot_rl.core.stopping import has_launcher
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.policy import Policy
from robot_rl.reward_classifiers.confirmed import unlike_confirmed
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.reward_classifiers.task_reward import TaskReward
from robot_rl.rollout.frozen_base import open_base
from robot_rl.rollout.guide import Guided
from robot_rl.rollout.labelling import EpisodeLabeller, guard_steps
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.session import CORRECTION_S, open_session
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd
from robot_rl.vision.live_features import LiveFeatures
from robot_rl.vision.pretrained import load_backbone


def act(run: RunDirectory, settings: Settings, page: PageLink | None = None) -> dict[str, Any]:
    with ActorEnd(run.link_address(settings), settings.link.keys) as link:
        return Actor(run, settings, link).run(page)


class Actor(SessionListener):
    def __init__(self, run: RunDirectory, settings: Settings, link: ActorEnd) -> None:
        self._settings, self._address = settings, link.address
        self._backbone = load_backbone(settings.vision)
        self._client = LearnerClient(link, run, settings, self._waiting, self._backbone.sha256())
        self._reward: TaskReward | None = None  # Once the learner has sent its models.
        self._episodes = self._steps = 0
        self._judged: set[str] = set()  # The episodes with a verdict from this process.

    def run(self, page: PageLink | None) -> dict[str, Any]:
        settings, client = self._settings, self._client
        labeller = EpisodeLabeller(
            settings.record.settled_m, guard_steps=guard_steps(settings.task)
        )
        with (
            open_session(settings, page, labeller, self) as self._session,
            open_base(settings, self._session.rig) as self._base,
        ):
            self._session.view.links["learner"] = client.health
            if not has_launcher():
                log(f"Waiting for the learner at {self._address}.")
            try:
                if client.join():
                    self._collect()
                self._session.flush_label_updates()
                client.leave()
            finally:
                self._session.flush_label_updates()
                client.flush()
        return self._summary()

    def note_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        self._client.write_label_ahead(episode_id, changes)

    def save_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        self._client.update_label(episode_id, changes)
        if changes.get("verdict"):
            self._judged.add(episode_id)

    def while_still(self) -> None:
        if self._settings.realtime:
            self._client.take_newest_weights()

    def allows_success(self) -> bool:
        return not self._settings.task.reward.key or bool(self._reward and self._reward.awaits_key)

    def status(self) -> dict[str, Any]:
        if self._reward is None:
            return {}
        minutes, client = self._settings.task.robot_minutes, self._client
        done, budget = minutes(client.steps_done), minutes(client.models.budget_steps)
        return self._reward.status() | {"tally": f"{done:.1f} of {budget:.1f} robot minutes"}

    def _collect(self) -> None:
        """Runs episodes until the learner's budget is spent."""
        settings, session, client = self._settings, self._session, self._client
        task, truth, models = settings.task, session.rig.truth, client.models
        scenes, exploration, operator_rng, guide_rng = (
            stream(settings.seed, purpose, client.steps_done, models.actor_number)
            for purpose in ("online scenes", "exploration", "online operator", "guide")
        )
        self._verdict_rng = stream(
            settings.seed, "verdicts", client.steps_done, models.actor_number
        )
        self._verdicts_before = client.verdicts
        whole_backbone = functools.partial(load_backbone, settings.vision, stages=4)
        features = LiveFeatures(task.cameras, self._backbone, models.encoder, whole_backbone)
        classifier = (
            ClassifierReward(models.classifier, features) if task.reward.classifier else None
        )
        self._reward = reward = TaskReward(task.reward, classifier, self._scripted_key)
        judge: Judge | None = None if task.reward.key and not classifier else task.reward.judge
        env = session.env(reward)
        # The learner gives the direction once. From here on this actor's last episode decides it.
        env.np_random, self.first_direction = scenes, client.direction
        operator = self._operator(operator_rng)
        if settings.guide.policy:
            operator = Guided(settings, operator, lambda: client.steps_done, guide_rng)
        plugins = AgentPlugins.build(settings.agent.acting_plugins)
        # Compile now, with the arm at rest, or the first control step would take a second.
        observation = env.peek()
        make_policy = functools.partial(
            Policy, task, features=features, rng=exploration, plugins=plugins, base=self._base
        )
        make_policy(client.weights.policy).act(observation)
        reward.succeeded(observation)
        reward.begin_episode()
        gc.freeze()  # A full collection of JAX's and PyTorch's objects would cost a control step.

        while client.has_budget():
            session.reset(env)
            features.take()  # The reset's own frames are no part of the episode.
            if settings.realtime:
                client.take_newest_weights()
            else:
                client.wait_for_learner()
            if client.wait_for_space() or client.steps_left <= 0 or session.stopping():
                continue  # After a pause the scene needs a new reset.
            models = client.models
            if classifier and classifier.use(models.classifier):
                log("The retrained classifier gives the reward from now on.")
            weights = client.weights
            policy = make_policy(weights.policy, version=weights.version, explores=True)
            episode = session.run(
                env, "online", judge, policy, operator, lambda n: n >= client.steps_left
            )
            if episode is None:
                continue
            features(env.observation)  # With no classifier, nothing has read the last frame.
            steps = episode.steps  # A frozen camera takes some off the end.
            scores = np.array(classifier.probabilities[:steps], "f4") if classifier else None
            episode = dataclasses.replace(
                episode,
                success_probabilities=scores,
                simulator_success=truth.succeeded() if truth else None,
                actor=models.actor_name,
                classifier_sha256=models.classifier.sha256() if classifier else None,
            )
            seen, review = features.take()[: steps + 1], {}
            if classifier and not task.reward.key:  # With the key, the operator judges them all.
                review = self._check(episode, seen[-1], classifier.is_unsure)
            review |= session.labeller.take_updates(episode.id)
            self._judged |= {episode.id} if review.get("verdict") else set()
            client.upload(episode, seen, review)
            self._episodes += 1
            self._steps += episode.steps
        # The learner waits link.timeout_s for an actor, once the budget is spent.
        session.await_corrections(min(CORRECTION_S, settings.link.timeout_s / 2))

    def _check(self, episode: Episode, last_features: np.ndarray, is_unsure: bool) -> dict:
        """Asks for a verdict if one is due. Returns the review of a success that must await one."""
        client, settings, pending = self._client, self._settings, None
        if (episode.end, episode.judge) == ("success", "classifier"):
            pending = unlike_confirmed(episode, last_features, client.models.confirmed)
        given = max(client.verdicts, self._verdicts_before + len(self._judged))
        fraction, rng = client.steps_done / client.models.budget_steps, self._verdict_rng
        is_doubtful = is_unsure or bool(pending)
        if reason := reason_to_ask(episode, is_doubtful, given, fraction, settings.verdicts, rng):
            self._session.ask_for_verdict(reason, episode)
            if (scripted := settings.operator.scripted) and episode.simulator_success is not None:
                says_success = episode.simulator_success != (rng.random() < scripted.wrong_verdicts)
                self._session.labeller.label("success" if says_success else "failure")
        return {"pending": pending} if pending else {}

    def _summary(self) -> dict[str, Any]:
        periods_s, periods_ms = np.array(self._session.periods_s), None
        if len(periods_s):
            values = np.percentile(periods_s, [50, 99, 100]) * 1e3
            periods_ms = dict(zip(("median", "p99", "max"), values.round(1).tolist(), strict=True))
            off_s = np.abs(periods_s - self._settings.task.period_s)
            periods_ms["share_within_10_ms"] = float(np.mean(off_s <= 0.01))
        return {"episodes": self._episodes, "steps": self._steps, "control_period_ms": periods_ms}

    def _waiting(self) -> bool:
        return self._session.waiting()

    def _scripted_key(self) -> bool:
        """The scripted operator presses its key when it sees a success."""
        truth = self._session.rig.truth
        return bool(self._settings.operator.scripted and truth and truth.succeeded())

    def _operator(self, rng: np.random.Generator) -> Operator | None:
        scripted, truth = self._settings.operator.scripted, self._session.rig.truth
        if scripted is None or truth is None:
            return self._session.person
        from robot_rl.envs.sim.operators import Supervisor  # A real rig loads no MuJoCo.

        return self._session.rig.scripted(Supervisor(truth, self._settings.task, scripted, rng))
