"""Sets up a robot's `Trainer`s: one for most tasks, and one each way for a reset-free task."""

import itertools
from collections import deque
from collections.abc import Sequence

from robot_rl.agents.config import for_robot
from robot_rl.agents.encoders import Encoder, StateEncoder
from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import Arrays, under
from robot_rl.data.checkpoints import Checkpoint, Checkpoints
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.external.mapping import as_experience
from robot_rl.data.labels import Labels
from robot_rl.learner.base_fitting import TrainableBasePolicy
from robot_rl.learner.goal_fitting import TrainableGoalEncoder
from robot_rl.learner.pixel_replay import PixelReplayEncoder
from robot_rl.learner.trainer import EpisodeSource, Trainer
from robot_rl.learner.warm_start import earlier_weights
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache


def robot_trainer(
    settings: Settings,
    cache: FeatureCache,
    episodes: list[EpisodeSummary],
    checkpoint: Checkpoint | None,
    labels: Labels,
    direction: Direction = "forward",
) -> Trainer:
    episodes = [episode for episode in episodes if episode.direction == direction]
    reused = filter(None, map(as_experience, cache.prior.without_images(settings.task)))
    prior = [episode for episode in reused if episode.direction == direction]
    weights, learned = None, checkpoint.head if checkpoint else {}
    if checkpoint and not episodes:
        raise InputError("the episodes that the checkpoint learned from are missing.")
    if not checkpoint:
        if settings.init:
            weights, learned = earlier_weights(settings.init, direction, cache.encoder)
        if not _has_successful_demo(cache, episodes, labels):
            way = f" going {direction}" if settings.task.backward else ""
            raise InputError(
                f"the run has no successful demonstration{way}. Run `robot-rl record`."
            )
    encoder = _encoder(settings, cache, prior, learned)
    trainer = Trainer(for_robot(settings), encoder, cache, labels, settings.seed, prior)
    if checkpoint:
        trainer.resume(episodes, checkpoint)
    else:
        trainer.begin(episodes, weights)
    return trainer


def _has_successful_demo(
    cache: FeatureCache, episodes: list[EpisodeSummary], labels: Labels
) -> bool:
    for episode in itertools.takewhile(lambda episode: episode.kind == "demo", episodes):
        if labels.effective(episode).end == "success" and as_experience(cache.load(episode.id)):
            return True
    return False


def base_policy(
    settings: Settings, source: EpisodeSource, prior: Sequence[Episode], learned: Arrays
) -> TrainableBasePolicy:
    config, goal = for_robot(settings), None
    if settings.agent.use_cameras and not settings.task.wrench:  # That is no step towards a goal.
        goal = TrainableGoalEncoder(settings, source, prior, under("goal", learned))
    return TrainableBasePolicy(settings.task, config, source, settings.seed, learned, goal, prior)


def _encoder(
    settings: Settings, cache: FeatureCache, prior: Sequence[Episode], learned: Arrays
) -> Encoder:
    if settings.agent.vision == "cloned":
        return base_policy(settings, cache, prior, learned)
    if settings.agent.sees_by("keypoints"):
        return TrainableGoalEncoder(settings, cache, prior, learned)
    if settings.agent.sees_by("pooling"):
        return PixelReplayEncoder(settings, cache)
    return StateEncoder(settings.task)


class TrainerPair:
    """The trainers of all the task's directions. They take turns, an episode at a time."""

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        episodes: list[EpisodeSummary],
        checkpoints: Checkpoints | None,
        labels: Labels,
    ) -> None:
        self.each = {
            way: robot_trainer(settings, cache, episodes, (checkpoints or {}).get(way), labels, way)
            for way in settings.task.directions
        }
        self.turns = deque(self.each.values())  # The first is the one at work.

    @property
    def updates(self) -> int:
        return sum(trainer.updates for trainer in self.turns)

    @property
    def learned_steps(self) -> int:
        return sum(trainer.learned_steps for trainer in self.turns)

    @property
    def steps_behind(self) -> int:
        return sum(trainer.steps_behind for trainer in self.turns)

    @property
    def has_work(self) -> bool:
        return any(trainer.has_work for trainer in self.turns)

    def train_step(self) -> bool:
        """Returns whether every trainer is now between episodes."""
        if self.turns[0].between_episodes and self.turns[-1].has_work:
            self.turns.rotate()
        self.turns[0].train_step()
        return all(trainer.between_episodes for trainer in self.turns)

    def checkpoints(self) -> Checkpoints:
        return {way: trainer.checkpoint() for way, trainer in self.each.items()}
