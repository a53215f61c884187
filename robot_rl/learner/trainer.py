"""The trainer, for robots and Gymnasium: experience in, updates at a fixed ratio, weights out."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from robot_rl.agents.agent import Agent
from robot_rl.agents.config import AgentConfig
from robot_rl.agents.encoders import Encoder
from robot_rl.agents.replay_buffer import Batch, ReplayBuffer, transitions
from robot_rl.core.episode import Episode
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import Arrays, StateDict, prefixed
from robot_rl.data.checkpoints import Checkpoint
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.external.mapping import as_experience
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import RECENT_EPISODES, is_autonomous_success, online_steps

RECENT_SUCCESSES = 100  # Bounds the memory and the time that fitting an encoder takes.
_RECENT_ASSISTED = _RECENT_FAILURES = 200


class EpisodeSource(Protocol):
    """Reads stored episodes as they are needed, so that memory does not grow with the run."""

    def load(self, episode_id: str) -> Episode: ...

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        """The episode's image features. Copies after the first are augmented."""


class Trainer:
    """Inserts one episode or step into the replay buffer, does its updates, and takes the next.

    So the weights depend on the seed, the episodes and their labels, not on timing or restarts.
    """

    def __init__(
        self,
        config: AgentConfig,
        encoder: Encoder,
        source: EpisodeSource,
        labels: Labels,
        seed: int,
        prior: Sequence[Episode] = (),
    ) -> None:
        """`prior` holds the episodes of earlier runs. Call `begin` or `resume` next."""
        self._config, self.encoder, self._source = config, encoder, source
        self._labels, self._seed, self._prior = labels, seed, prior
        self.learned_steps = self._pending_steps = 0  # Online steps with and without their updates.
        self.updates = config.pretrain_updates + config.cloning_updates + config.offline_updates
        self.metrics: dict[str, float] = {}  # Of the latest update.
        # The episodes in the replay buffer, in order. A lost one is None.
        self._inserted: dict[str, EpisodeSummary | None] = {}

    def begin(self, episodes: list[EpisodeSummary], weights: Arrays | None = None) -> None:
        """Fits the encoder and pretrains. `weights` are those of an earlier run."""
        demos = itertools.takewhile(lambda episode: episode.kind == "demo", episodes)
        self._inserted = {episode.id: episode for episode in demos}
        self.encoder.fit(self._examples)
        if self._config.offline_updates:
            others = [e for e in self.episodes if not self._is_success(self._labels.effective(e))]
            self.encoder.fit_offline([*self._examples(), *self._load(others[-_RECENT_FAILURES:])])
        self._build(episodes)
        if weights:
            self._agent.start_from(weights)
        if updates := self._config.pretrain_updates or self._config.offline_updates:
            with Progress("pretrain", updates) as progress:
                for done in range(0, updates, self._config.updates_per_step):
                    self._update(stream(self._seed, "pretraining", done))
                    progress.update(done)

    def resume(self, episodes: list[EpisodeSummary], checkpoint: Checkpoint) -> None:
        """The encoder must have been made from the same checkpoint."""
        present, inserted = {episode.id: episode for episode in episodes}, checkpoint.episodes
        names = list(present)[:inserted] if isinstance(inserted, int) else inserted
        self._inserted = {name: present.get(name) for name in names}
        if missing := len(names) - len(self.episodes):
            log(f"Warning: {missing} of the episodes that the checkpoint learned from are missing.")
        self.learned_steps, pending_steps = checkpoint.learned_steps, checkpoint.owed_steps
        unlearned_steps = max(0, online_steps(self.episodes) - self.learned_steps)
        self._pending_steps = unlearned_steps if pending_steps is None else pending_steps
        self.updates = checkpoint.updates
        self.encoder.fitted_at_steps = checkpoint.head_fitted_at_steps
        self.encoder.error_m = checkpoint.head_error_m
        self._build(episodes)
        self._agent.restore(checkpoint.agent)

    @property
    def between_episodes(self) -> bool:
        return not self._pending_steps

    @property
    def steps_behind(self) -> int:
        return self._pending_steps + online_steps(self._queue)

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self._pending_steps)

    def add(self, episode: EpisodeSummary) -> None:
        if episode.id in self._inserted:  # It was damaged, and is restored. Its updates are done.
            self._inserted[episode.id] = episode
            self._rebuild_replay()
        else:
            self._queue.append(episode)

    def add_step(self, transition: Batch) -> None:
        """Inserts a step of the episode under way. Call `end_episode` once that is stored."""
        self.replay.online.add(transition)
        self._pending_steps += 1

    def end_episode(self, episode: EpisodeSummary) -> None:
        self._inserted[episode.id] = episode

    def relabel(self, labels: Labels) -> None:
        """Rewards in the replay buffer change at once, and dropped episodes leave it."""
        old, self._labels = self._labels, labels
        if old is not labels and any(_label(old, e) != _label(labels, e) for e in self.episodes):
            self._rebuild_replay()

    def train_step(self) -> None:
        """Does the updates for one online step. If none is pending, it inserts the next episode."""
        if self.between_episodes:
            episode = self._queue.popleft()
            self._inserted[episode.id], self._pending_steps = episode, online_steps([episode])
            if self.encoder.refit(self.learned_steps + self._pending_steps, self._examples):
                self._rebuild_replay()
            else:
                self._insert([episode])
            return
        if self.learned_steps >= self._config.warm_up_steps:
            if not self.replay.is_empty:  # Every episode may have been dropped.
                self._update(stream(self._seed, "replay", self.learned_steps))
            self.updates += self._config.updates_per_step
        self.learned_steps += 1
        self._pending_steps -= 1

    def policy(self) -> StateDict:
        return StateDict(
            self._agent.policy_arrays() | prefixed("head", self.encoder.to_arrays()), {}
        )

    def checkpoint(self) -> Checkpoint:
        online = (self._labels.effective(e) for e in self.episodes[::-1] if e.kind == "online")
        recent = itertools.islice((e for e in online if e.end != "abort"), RECENT_EPISODES)
        return Checkpoint(
            agent=self._agent.to_arrays(),
            head=self.encoder.to_arrays(),
            updates=self.updates,
            learned_steps=self.learned_steps,
            episodes=list(self._inserted),
            head_fitted_at_steps=self.encoder.fitted_at_steps,
            head_error_m=self.encoder.error_m,
            owed_steps=self._pending_steps,
            recent_successes=sum(map(is_autonomous_success, recent)),
        )

    @property
    def episodes(self) -> list[EpisodeSummary]:
        return [episode for episode in self._inserted.values() if episode]

    def _build(self, episodes: list[EpisodeSummary]) -> None:
        self._queue = deque(episode for episode in episodes if episode.id not in self._inserted)
        self._rebuild_replay()
        self._agent = Agent(self._config, self.encoder, stream(self._seed, "agent"))

    def _update(self, rng: np.random.Generator) -> None:
        batches = self.replay.sample(rng, self._config.updates_per_step, self._config.batch_size)
        batches = self.encoder.prepare(batches, rng)
        self.metrics = self._agent.update(batches, rng, self.replay.rewarded_fraction)
        self.metrics |= self.encoder.metrics
        if not np.isfinite(list(self.metrics.values())).all():
            raise RobotRlError("training diverged: its loss is not finite. Episodes are kept.")

    def _examples(self) -> list[Episode]:
        """Every successful demonstration of this run, the latest imported and online ones, and
        those that offline RL has weighted."""
        found = [e for e in self.episodes if self._is_success(self._labels.effective(e))]
        online = [episode for episode in found if episode.kind == "online"][-RECENT_SUCCESSES:]
        if self.encoder.learns_from_interventions:
            assisted = [e for e in self.episodes if e.kind == "online" and e.human_steps]
            recent = {episode.id for episode in online}
            online = [e for e in assisted[-_RECENT_ASSISTED:] if e.id not in recent] + online
        imported = [episode for episode in found if episode.is_imported][-RECENT_SUCCESSES:]
        recorded = [e for e in found if e.kind == "demo" and not e.is_imported]
        chosen = {episode.id: episode for episode in imported + recorded + online}
        weighted = {e.id: e for e in self.episodes if e.id in self.encoder.step_weights}
        return list(self._load([*(chosen | weighted).values()]))

    def _is_success(self, episode: EpisodeSummary) -> bool:
        is_reported = self._config.trusts_reported_success and bool(episode.simulator_success)
        return episode.end == "success" or is_reported

    def _rebuild_replay(self) -> None:
        self.replay = ReplayBuffer(self._config.replay_steps)
        for episode in self._prior:
            self.replay.demo.add(self._transitions(episode))
        self._insert(self.episodes)

    def _insert(self, episodes: list[EpisodeSummary]) -> None:
        config = self._config
        if config.algorithm == "none":  # The encoder is the whole policy.
            return
        for episode in self._load([e for e in episodes if config.use_demos or e.kind != "demo"]):
            if not config.is_cloning:
                self.replay.add(episode, self._transitions(episode))
            elif episode.kind == "online" or episode.end == "success":
                # An intervention counts as often as a demonstration with its augmented copies.
                for copy in range(1 + config.augmented_copies):
                    rows = self._transitions(episode, copy if episode.kind == "demo" else 0)
                    self.replay.demo.add(rows.rows(rows.imitate > 0))

    def _transitions(self, episode: Episode, copy: int = 0) -> Batch:
        config, vectors = (
            self._config,
            self.encoder.encode(episode, self._source.get(episode, copy)),
        )
        return transitions(
            episode, vectors, config.n_step, config.discount, config.layout, config.is_cloning
        )

    def _load(self, episodes: list[EpisodeSummary]) -> Iterator[Episode]:
        labelled = (self._labels.for_learning(self._source.load(each.id)) for each in episodes)
        return filter(None, map(as_experience, filter(None, labelled)))


def _label(labels: Labels, episode: EpisodeSummary) -> tuple:
    """All that the replay buffer takes from an episode's labels."""
    return labels.outcome(episode.id, episode.end, episode.steps), labels.review(episode.id).dropped
