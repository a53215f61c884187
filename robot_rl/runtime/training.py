"""The learner's work, without the link: episodes in, updates at a fixed ratio, weights out."""

from collections import deque

import numpy as np

from robot_rl.agents import rlpd
from robot_rl.agents.networks import Params
from robot_rl.agents.policy import agent_inputs, policy_bundle
from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import ACTION_SIZE, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.settings import Settings
from robot_rl.data.metrics import online_steps
from robot_rl.data.replay import Replay
from robot_rl.data.verdicts import Verdicts
from robot_rl.runtime.checkpoints import Checkpoint
from robot_rl.runtime.features import FeatureCache
from robot_rl.runtime.head_training import first_head, refit_head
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
    ) -> None:
        self._verdicts = verdicts
        self._settings, self._seed, self._cache = settings.agent, settings.seed, cache
        demos = next((i for i, e in enumerate(episodes) if e.kind == "online"), len(episodes))
        taken = checkpoint.episodes if checkpoint else demos
        self._episodes, self._waiting = episodes[:taken], deque(episodes[taken:])
        self._taken_steps = online_steps(self._episodes)
        if not (checkpoint or any(e.end == "success" for e in self._usable(episodes[:demos]))):
            raise InputError("the run has no successful demonstration. Run `robot-rl record`.")
        self._head: Params = {}
        self.head_error_m: float | None = None
        self.learned_steps = self._head_fitted_at_steps = 0
        if checkpoint:
            if len(episodes) < taken or self._taken_steps < checkpoint.learned_steps:
                raise InputError("episodes that the checkpoint learned from are missing.")
            self._head, self.head_error_m = checkpoint.head, checkpoint.head_error_m
            self.learned_steps = checkpoint.learned_steps
            self._head_fitted_at_steps = checkpoint.head_fitted_at_steps
        elif self._settings.use_cameras:
            rng = stream(self._seed, "first head")
            self._head, self.head_error_m = first_head(
                self._usable(self._episodes), cache, self._settings.keypoints, rng
            )
        self._rebuild_replay()
        input_size = self._inputs(episodes[0]).shape[1]
        rng = stream(self._seed, "agent")
        self._state = rlpd.init_agent(self._settings, input_size, ACTION_SIZE, rng)
        if checkpoint:
            self._state = rlpd.state_from_arrays(self._state, checkpoint.agent)
        self._metrics: rlpd.Metrics = {}

    @property
    def updates(self) -> int:
        return self.learned_steps * self._settings.updates_per_step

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
        if self._replay.is_empty:  # Everything has been dropped.
            self.learned_steps += 1
            return
        agent, rng = self._settings, stream(self._seed, "replay", self.learned_steps)
        batches = self._replay.sample(rng, agent.updates_per_step, agent.batch_size)
        self._state, self._metrics = rlpd.update(agent, self._state, batches)
        self.learned_steps += 1
        if not np.isfinite(self._metrics["actor_loss"]):
            raise RobotRlError("training diverged: its loss is not finite. Episodes are kept.")

    def metrics(self) -> dict[str, float]:
        """Of the latest update."""
        return {name: float(value) for name, value in self._metrics.items()}

    def policy(self) -> Bundle:
        return policy_bundle(self._state.actor, self._head)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            agent=rlpd.state_to_arrays(self._state),
            head=self._head,
            updates=self.updates,
            learned_steps=self.learned_steps,
            episodes=len(self._episodes),
            head_fitted_at_steps=self._head_fitted_at_steps,
            head_error_m=self.head_error_m,
        )

    def _take_in(self, episode: Episode) -> None:
        self._episodes.append(episode)
        self._taken_steps += online_steps([episode])
        keypoints, fitted_at = self._settings.keypoints, self._head_fitted_at_steps
        due_at = fitted_at + max(keypoints.refit_every_steps, _REFIT_GROWTH * fitted_at)
        if self._head and keypoints.refit_updates and self._taken_steps >= due_at:
            rng = stream(self._seed, "refit head", self._taken_steps)
            self._head = refit_head(
                self._head, self._usable(self._episodes), self._cache, keypoints, rng
            )
            self._head_fitted_at_steps = self._taken_steps
            self._rebuild_replay()  # Every row must show what the new head sees.
        else:
            self._fill_replay([episode])

    def _rebuild_replay(self) -> None:
        agent = self._settings
        self._replay = Replay(agent.replay_steps, agent.n_step, agent.discount)
        self._fill_replay(self._episodes)

    def _fill_replay(self, episodes: list[Episode]) -> None:
        for episode in self._usable(episodes):
            self._replay.add(episode, self._inputs(episode))

    def _usable(self, episodes: list[Episode]) -> list[Episode]:
        return [usable for episode in episodes if (usable := self._verdicts.for_learning(episode))]

    def _inputs(self, episode: Episode) -> np.ndarray:
        return agent_inputs(self._head, episode.state, self._cache.get(episode))


def _standing(verdicts: Verdicts, episode: Episode) -> tuple:
    """All that replay takes from an episode's verdicts."""
    outcome = verdicts.outcome(episode.id, episode.end, episode.steps)
    return outcome, verdicts.review(episode.id).dropped
