"""The learner's work, without the link: episodes in, updates at a fixed ratio, weights out."""

from collections import deque

import numpy as np

from robot_rl.agents.agent import Agent
from robot_rl.agents.inputs import Heads, agent_inputs, head_view
from robot_rl.agents.policy import heads_from_arrays, heads_to_arrays, policy_bundle
from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.settings import Settings
from robot_rl.data.metrics import online_steps
from robot_rl.data.replay import Replay
from robot_rl.data.verdicts import Verdicts
from robot_rl.runtime.checkpoints import Checkpoint
from robot_rl.runtime.features import FeatureCache
from robot_rl.runtime.head_training import HeadTraining
from robot_rl.runtime.progress import Progress
from robot_rl.runtime.seeds import stream

_REFIT_GROWTH = 0.1  # A refit rebuilds replay, so refits thin out as replay grows.


class Training:
    """Takes in one episode, does its updates, then takes the next.

    So the weights depend on the seed, the episodes and their verdicts, not on timing or restarts.
    """

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        episodes: list[Episode],
        checkpoint: Checkpoint | None,
        verdicts: Verdicts,
        direction: Direction = "forward",
    ) -> None:
        self._verdicts, self._task = verdicts, settings.task
        self._head_training = HeadTraining(settings, cache)
        least = settings.agent.gripper.pretrain_updates if self._task.layout.gripper_arms else 0
        self._pretrain_updates = max(settings.agent.pretrain_updates, least)
        self._copies = 1 + settings.vision.augmented_copies
        self._settings, self._seed, self._cache = settings.agent, settings.seed, cache
        demos = next((i for i, e in enumerate(episodes) if e.kind == "online"), len(episodes))
        taken = checkpoint.episodes if checkpoint else demos
        self._episodes, self._waiting = episodes[:taken], deque(episodes[taken:])
        self._taken_steps = online_steps(self._episodes)
        if not (checkpoint or any(e.end == "success" for e in self._usable(episodes[:demos]))):
            way = f" going {direction}" if self._task.backward else ""
            raise InputError(
                f"the run has no successful demonstration{way}. Run `robot-rl record`."
            )
        self._heads: Heads = {}
        self.head_error_m: float | None = None
        self.learned_steps = self._head_fitted_at_steps = 0
        if checkpoint:
            if len(episodes) < taken or self._taken_steps < checkpoint.learned_steps:
                raise InputError("episodes that the checkpoint learned from are missing.")
            self._heads = heads_from_arrays(checkpoint.head)
            self.head_error_m = checkpoint.head_error_m
            self.learned_steps = checkpoint.learned_steps
            self._head_fitted_at_steps = checkpoint.head_fitted_at_steps
        elif self._settings.use_cameras:
            shown, rng = self._usable(self._episodes), stream(self._seed, "first head")
            self._heads, self.head_error_m = self._head_training.first(shown, rng)
        self._rebuild_replay()
        input_size = self._inputs(episodes[0], cache.get(episodes[0])).shape[1]
        rng = stream(self._seed, "agent")
        self._agent = Agent(self._settings, self._task.layout, input_size, rng)
        self._metrics: dict[str, float] = {}
        if checkpoint:
            self._agent.restore(checkpoint.agent)
        elif updates := self._pretrain_updates:
            with Progress("pretrain", updates) as progress:
                for done in range(0, updates, self._settings.updates_per_step):
                    self._update(stream(self._seed, "pretraining", done))
                    progress.update(done)

    @property
    def updates(self) -> int:
        return self._pretrain_updates + self.learned_steps * self._settings.updates_per_step

    @property
    def between_episodes(self) -> bool:
        return self.learned_steps == self._taken_steps

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) or not self.between_episodes

    def add(self, episode: Episode) -> None:
        self._waiting.append(episode)

    def follow(self, verdicts: Verdicts) -> None:
        """Rewards in replay change at once, and dropped episodes leave it."""
        old, self._verdicts = self._verdicts, verdicts
        if any(
            _standing(old, episode) != _standing(verdicts, episode) for episode in self._episodes
        ):
            self._rebuild_replay()

    def work(self) -> None:
        """The updates for one online step, or else taking in the next episode."""
        if self.between_episodes:
            self._take_in(self._waiting.popleft())
            return
        if not self._replay.is_empty:  # Everything may have been dropped.
            self._update(stream(self._seed, "replay", self.learned_steps))
        self.learned_steps += 1

    def metrics(self) -> dict[str, float]:
        """Of the latest update."""
        return self._metrics

    def policy(self) -> Bundle:
        return policy_bundle(self._agent.to_arrays(), heads_to_arrays(self._heads))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            agent=self._agent.to_arrays(),
            head=heads_to_arrays(self._heads),
            updates=self.updates,
            learned_steps=self.learned_steps,
            episodes=len(self._episodes),
            head_fitted_at_steps=self._head_fitted_at_steps,
            head_error_m=self.head_error_m,
        )

    def _update(self, rng: np.random.Generator) -> None:
        agent = self._settings
        batches = self._replay.sample(rng, agent.updates_per_step, agent.batch_size)
        self._metrics = self._agent.update(batches, rng)
        if not np.isfinite(list(self._metrics.values())).all():
            raise RobotRlError("training diverged: its loss is not finite. Episodes are kept.")

    def _take_in(self, episode: Episode) -> None:
        self._episodes.append(episode)
        self._taken_steps += online_steps([episode])
        keypoints, fitted_at = self._settings.keypoints, self._head_fitted_at_steps
        due_at = fitted_at + max(keypoints.refit_every_steps, _REFIT_GROWTH * fitted_at)
        if self._heads and keypoints.refit_updates and self._taken_steps >= due_at:
            rng = stream(self._seed, "refit head", self._taken_steps)
            self._heads = self._head_training.refit(self._heads, self._usable(self._episodes), rng)
            self._head_fitted_at_steps = self._taken_steps
            self._rebuild_replay()  # Every row must show what the new head sees.
        else:
            self._fill_replay([episode])

    def _rebuild_replay(self) -> None:
        agent = self._settings
        self._replay = Replay(agent.replay_steps, agent.n_step, agent.discount, self._task.layout)
        self._fill_replay(self._episodes)

    def _fill_replay(self, episodes: list[Episode]) -> None:
        for episode in self._usable(episodes):
            if self._settings.method == "rlpd":
                self._replay.add(episode, self._inputs(episode, self._cache.get(episode)))
                continue
            is_shown = episode.kind == "demo"
            for features in self._cache.copies(episode) if is_shown else [self._cache.get(episode)]:
                rows = self._inputs(episode, features)
                # A takeover counts as often as a demonstration does with its augmented copies.
                for _ in range(1 if is_shown else self._copies):
                    self._replay.add_for_cloning(episode, rows)

    def _usable(self, episodes: list[Episode]) -> list[Episode]:
        return [usable for episode in episodes if (usable := self._verdicts.for_learning(episode))]

    def _inputs(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        view = head_view(self._task, episode.state, episode.tool_poses, features)
        return agent_inputs(self._task, self._heads, episode.state, view)


def _standing(verdicts: Verdicts, episode: Episode) -> tuple:
    """All that replay takes from an episode's verdicts."""
    outcome = verdicts.outcome(episode.id, episode.end, episode.steps)
    return outcome, verdicts.review(episode.id).dropped
