"""A `Trainer` for each direction of the task, as one. Most tasks have only the forward one."""

from collections import deque

from robot_rl.core.episode import Direction
from robot_rl.core.state_dict import StateDict, joined
from robot_rl.data.checkpoints import Checkpoints
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import Labels
from robot_rl.learner.trainer import Trainer
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache


class TrainerPair:
    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        episodes: list[EpisodeSummary],
        checkpoints: Checkpoints | None,
        verdicts: Labels,
    ) -> None:
        self._each: dict[Direction, Trainer] = {}
        for direction in settings.task.directions:
            own = [episode for episode in episodes if episode.direction == direction]
            checkpoint = checkpoints[direction] if checkpoints else None
            self._each[direction] = Trainer(settings, cache, own, checkpoint, verdicts, direction)
        self._turns = deque(self._each.values())  # The first is the one at work.

    @property
    def updates(self) -> int:
        return sum(training.updates for training in self._turns)

    @property
    def learned_steps(self) -> int:
        return sum(training.learned_steps for training in self._turns)

    @property
    def steps_behind(self) -> int:
        return sum(training.steps_behind for training in self._turns)

    @property
    def head_error_m(self) -> float | None:
        errors_m = [training.head_error_m for training in self._turns]
        return max((error_m for error_m in errors_m if error_m is not None), default=None)

    @property
    def between_episodes(self) -> bool:
        return all(training.between_episodes for training in self._turns)

    @property
    def has_work(self) -> bool:
        return any(training.has_work for training in self._turns)

    def add(self, episode: EpisodeSummary) -> None:
        self._each[episode.direction].add(episode)

    def follow(self, verdicts: Labels) -> None:
        for training in self._turns:
            training.follow(verdicts)

    def work(self) -> None:
        """Each finishes an episode before the other has its turn."""
        if self._turns[0].between_episodes and self._turns[-1].has_work:
            self._turns.rotate()
        self._turns[0].work()

    def metrics(self) -> dict[str, float]:
        return self._turns[0].metrics()

    def policy(self) -> StateDict:
        return joined({direction: each.policy() for direction, each in self._each.items()})

    def cache_replay(self) -> None:
        for training in self._turns:
            training.cache_replay()

    def checkpoints(self) -> Checkpoints:
        return {direction: each.checkpoint() for direction, each in self._each.items()}
