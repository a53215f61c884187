"""The learner's work, without the link: episodes in, updates at a fixed ratio, weights out."""

import itertools
from collections import deque
from collections.abc import Iterator

import numpy as np

from robot_rl import __version__
from robot_rl.agents.agent import Agent
from robot_rl.agents.inputs import Heads, agent_inputs, head_view
from robot_rl.agents.policy import heads_from_arrays, heads_to_arrays, policy_state_dict
from robot_rl.agents.replay_buffer import ReplayBuffer
from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.data.checkpoints import Checkpoint
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.external.mapping import as_experience
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import RECENT_EPISODES, is_autonomous_success, online_steps
from robot_rl.learner.goal_fitting import RECENT_SUCCESSES, GoalFitting
from robot_rl.learner.pixel_replay import PixelReplay
from robot_rl.learner.replay_cache import restore_replay, save_replay
from robot_rl.learner.warm_start import earlier_weights
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache

_REFIT_GROWTH = 0.1  # A refit rebuilds replay, so refits thin out as replay grows.
_MIN_CACHED_STEPS = 5000


class Trainer:
    """Takes in one episode, does its updates, then takes the next.

    So the weights depend on the seed, the episodes and their verdicts, not on timing or restarts.
    """

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        episodes: list[EpisodeSummary],
        checkpoint: Checkpoint | None,
        verdicts: Labels,
        direction: Direction = "forward",
    ) -> None:
        self._verdicts, self._task, self._imported = verdicts, settings.task, settings.imported
        prior = filter(None, map(as_experience, cache.prior.without_images(self._task)))
        self._prior = [episode for episode in prior if episode.direction == direction]
        self._head_training = GoalFitting(settings, cache, self._prior)
        self._pixels = PixelReplay(settings, cache) if settings.agent.sees_by("pooling") else None
        self._pretrain_updates, self._warm_up_steps = _opening(settings)
        self._copies = 1 + settings.vision.augmented_copies
        self._settings, self._seed, self._cache = settings.agent, settings.seed, cache
        self._replay_file = cache.directory / "replay" / f"{direction}.safetensors"
        self._heads: Heads = {}
        self.head_error_m: float | None = None
        self.learned_steps = self._head_fitted_at_steps = self._owed_steps = self._cached = 0
        earlier: Arrays = {}
        if checkpoint:
            self._take_up(checkpoint, episodes)
        else:
            if settings.init:
                earlier, self._heads = earlier_weights(settings.init, direction, cache.encoder)
            self._begin(episodes, direction)
        self._waiting = deque(episode for episode in episodes if episode.id not in self._taken)
        self._replay = self._empty_replay()
        self._cached = restore_replay(self._replay_file, self._replay, *self._replay_sources())
        self._fill_replay(self._episodes[self._cached :], with_prior=not self._cached)
        self._agent = self._new_agent(self._load(episodes[0]))
        self._metrics: dict[str, float] = {}
        if checkpoint:
            self._agent.restore(checkpoint.agent)
        elif earlier:
            self._agent.start_from(earlier)
        if not checkpoint and (updates := self._pretrain_updates):
            with Progress("pretrain", updates) as progress:
                for done in range(0, updates, self._settings.updates_per_step):
                    self._update(stream(self._seed, "pretraining", done))
                    progress.update(done)

    @property
    def updates(self) -> int:
        steps = max(0, self.learned_steps - self._warm_up_steps)
        return self._pretrain_updates + steps * self._settings.updates_per_step

    @property
    def between_episodes(self) -> bool:
        return not self._owed_steps

    @property
    def steps_behind(self) -> int:
        return self._owed_steps + online_steps(self._waiting)

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) or not self.between_episodes

    def add(self, episode: EpisodeSummary) -> None:
        if episode.id in self._taken:  # It was damaged, and is restored. Its updates are done.
            self._taken[episode.id] = episode
            self._rebuild_replay()
        else:
            self._waiting.append(episode)

    def follow(self, verdicts: Labels) -> None:
        """Rewards in replay change at once, and dropped episodes leave it."""
        old, self._verdicts = self._verdicts, verdicts
        if old is not verdicts and any(
            _standing(old, episode) != _standing(verdicts, episode) for episode in self._episodes
        ):
            self._rebuild_replay()

    def work(self) -> None:
        """The updates for one online step, or else taking in the next episode."""
        if self.between_episodes:
            self._take_in(self._waiting.popleft())
            return
        # Everything may have been dropped.
        if self.learned_steps >= self._warm_up_steps and not self._replay.is_empty:
            self._update(stream(self._seed, "replay", self.learned_steps))
        self.learned_steps += 1
        self._owed_steps -= 1

    def metrics(self) -> dict[str, float]:
        """Of the latest update."""
        return self._metrics

    def policy(self) -> StateDict:
        return policy_state_dict(self._agent.to_arrays(), heads_to_arrays(self._heads))

    def cache_replay(self) -> None:
        """Once enough of it would otherwise have to be rebuilt on resuming."""
        uncached_steps = online_steps(self._episodes[self._cached :])
        is_due = uncached_steps > max(_MIN_CACHED_STEPS, _REFIT_GROWTH * self.learned_steps)
        if is_due and not self._pixels:  # Its frames' numbers last only as long as this process.
            save_replay(self._replay_file, self._replay, *self._replay_sources())
            self._cached = len(self._episodes)

    def checkpoint(self) -> Checkpoint:
        online = (self._verdicts.effective(e) for e in self._episodes[::-1] if e.kind == "online")
        recent = itertools.islice((e for e in online if e.end != "abort"), RECENT_EPISODES)
        return Checkpoint(
            agent=self._agent.to_arrays(),
            head=heads_to_arrays(self._heads),
            updates=self.updates,
            learned_steps=self.learned_steps,
            episodes=list(self._taken),
            head_fitted_at_steps=self._head_fitted_at_steps,
            head_error_m=self.head_error_m,
            owed_steps=self._owed_steps,
            recent_successes=sum(map(is_autonomous_success, recent)),
        )

    @property
    def _episodes(self) -> list[EpisodeSummary]:
        """Those in replay, in the order in which they were taken."""
        return [episode for episode in self._taken.values() if episode]

    def _begin(self, episodes: list[EpisodeSummary], direction: Direction) -> None:
        demos = itertools.takewhile(lambda episode: episode.kind == "demo", episodes)
        self._taken: dict[str, EpisodeSummary | None] = {episode.id: episode for episode in demos}
        if not (shown := self._successes()):
            way = f" going {direction}" if self._task.backward else ""
            raise InputError(
                f"the run has no successful demonstration{way}. Run `robot-rl record`."
            )
        if self._settings.sees_by("keypoints"):
            rng = stream(self._seed, "first head")
            self._heads, self.head_error_m = self._head_training.first(shown, rng, self._heads)

    def _take_up(self, checkpoint: Checkpoint, episodes: list[EpisodeSummary]) -> None:
        if not episodes:
            raise InputError("the episodes that the checkpoint learned from are missing.")
        present, taken = {episode.id: episode for episode in episodes}, checkpoint.episodes
        names = list(present)[:taken] if isinstance(taken, int) else taken
        self._taken = {name: present.get(name) for name in names}
        if missing := len(names) - len(self._episodes):
            log(f"Warning: {missing} of the episodes that the checkpoint learned from are missing.")
        self._heads, self.head_error_m = heads_from_arrays(checkpoint.head), checkpoint.head_error_m
        self.learned_steps, owed_steps = checkpoint.learned_steps, checkpoint.owed_steps
        self._head_fitted_at_steps = checkpoint.head_fitted_at_steps
        unlearned_steps = max(0, online_steps(self._episodes) - self.learned_steps)
        self._owed_steps = unlearned_steps if owed_steps is None else owed_steps

    def _new_agent(self, example: Episode) -> Agent:
        inputs = self._inputs(example, self._cache.get(example)).shape[1] - bool(self._pixels)
        maps_shape = self._pixels.maps_shape if self._pixels else None
        rng = stream(self._seed, "agent")
        return Agent(self._settings, self._task.layout, inputs, rng, maps_shape)

    def _update(self, rng: np.random.Generator) -> None:
        agent = self._settings
        batches = self._replay.sample(rng, agent.updates_per_step, agent.batch_size)
        if self._pixels:
            batches = self._pixels.with_maps(batches, rng)
        self._metrics = self._agent.update(batches, rng)
        if not np.isfinite(list(self._metrics.values())).all():
            raise RobotRlError("training diverged: its loss is not finite. Episodes are kept.")

    def _take_in(self, episode: EpisodeSummary) -> None:
        self._taken[episode.id], self._owed_steps = episode, online_steps([episode])
        taken_steps = self.learned_steps + self._owed_steps
        keypoints, fitted_at = self._settings.keypoints, self._head_fitted_at_steps
        due_at = fitted_at + max(keypoints.refit_every_steps, _REFIT_GROWTH * fitted_at)
        if self._heads and keypoints.refit_updates and taken_steps >= due_at:
            rng = stream(self._seed, "refit head", taken_steps)
            self._heads = self._head_training.refit(self._heads, self._successes(), rng)
            self._head_fitted_at_steps = taken_steps
            self._rebuild_replay()  # Every row must show what the new head sees.
        else:
            self._fill_replay([episode])

    def _successes(self) -> list[Episode]:
        """All that were shown here, and the latest of those imported and of practice."""
        found = [e for e in self._episodes if self._verdicts.effective(e).end == "success"]
        online = [episode for episode in found if episode.kind == "online"][-RECENT_SUCCESSES:]
        imported = [episode for episode in found if episode.is_imported][-RECENT_SUCCESSES:]
        shown = [e for e in found if e.kind == "demo" and not e.is_imported]
        return list(self._usable(imported + shown + online))

    def _empty_replay(self) -> ReplayBuffer:
        agent = self._settings
        return ReplayBuffer(agent.replay_steps, agent.n_step, agent.discount, self._task.layout)

    def _rebuild_replay(self) -> None:
        self._replay, self._cached = self._empty_replay(), 0
        self._fill_replay(self._episodes, with_prior=True)

    def _replay_sources(self) -> tuple[str, list]:
        heads = StateDict(heads_to_arrays(self._heads), {}).sha256()
        maker = f"{__version__} {self._settings} {self._copies} {heads} {len(self._prior)}"
        maker += f" {self._imported}"
        return maker, [(e.id, _standing(self._verdicts, e)) for e in self._episodes]

    def _fill_replay(self, episodes: list[EpisodeSummary], with_prior: bool = False) -> None:
        for episode in self._prior if with_prior else ():
            self._replay.add_prior(episode, self._inputs(episode, self._cache.get(episode)))
        wanted = [e for e in episodes if self._settings.use_demos or e.kind != "demo"]
        for episode in self._usable(wanted):
            if self._settings.method == "rlpd":
                self._replay.add(episode, self._inputs(episode, self._cache.get(episode)))
                continue
            is_shown = episode.kind == "demo"
            for features in self._cache.copies(episode) if is_shown else [self._cache.get(episode)]:
                rows = self._inputs(episode, features)
                # A takeover counts as often as a demonstration does with its augmented copies.
                for _ in range(1 if is_shown else self._copies):
                    self._replay.add_for_cloning(episode, rows)

    def _usable(self, episodes: list[EpisodeSummary]) -> Iterator[Episode]:
        """Read from disk as they are needed, so that memory does not grow with the run."""
        judged = filter(None, (self._verdicts.for_learning(self._load(e)) for e in episodes))
        return filter(None, map(as_experience, judged))

    def _load(self, episode: EpisodeSummary) -> Episode:
        return self._cache.store.load_without_images(episode.id, self._task)

    def _inputs(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        view = head_view(self._task, episode.state, episode.tool_poses, features)
        rows = agent_inputs(self._task, self._heads, episode.state, view)
        return np.hstack([rows, self._pixels.numbers(episode)]) if self._pixels else rows


def _opening(settings: Settings) -> tuple[int, int]:
    """The updates before the arm moves, and the steps of practice that get none."""
    agent = settings.agent
    if settings.init and agent.method == "rlpd":
        return 0, agent.warm_up_steps  # As in WSRL: replay first fills with what happens here.
    least = agent.gripper.pretrain_updates if settings.task.layout.gripper_arms else 0
    return (max(agent.pretrain_updates, least) if agent.use_demos else 0), 0


def _standing(verdicts: Labels, episode: EpisodeSummary) -> tuple:
    """All that replay takes from an episode's verdicts."""
    outcome = verdicts.outcome(episode.id, episode.end, episode.steps)
    return outcome, verdicts.review(episode.id).dropped
