"""`train task=gym`: the control loop and the trainer in one process."""

import contextlib
import functools
import time
from typing import Any

import numpy as np

from robot_rl.agents.config import for_gym
from robot_rl.agents.encoders import Encoder
from robot_rl.agents.gym_encoder import GymEncoder
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.episode import Episode, Observation
from robot_rl.core.errors import Damaged, InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict
from robot_rl.core.stopping import StopRequest
from robot_rl.data.checkpoints import (
    CHECKPOINT_EVERY_S,
    basis_of,
    keep_checkpoints,
    load_latest_checkpoints,
    must_begin_anew,
)
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import EpisodeSummary, encode_episode, summary_of
from robot_rl.data.labels import Labels
from robot_rl.data.metrics import RECENT_EPISODES
from robot_rl.data.model_files import keep_backups, replacing_models
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import save_state_dict
from robot_rl.envs.gym_adapter import GymAdapter, open_gym
from robot_rl.learner.base_fitting import TrainableBasePolicy
from robot_rl.learner.gym_episodes import GymEpisodes, gym_store
from robot_rl.learner.logging import Loggers
from robot_rl.learner.plots import draw_returns
from robot_rl.learner.stalls import StallWatch
from robot_rl.learner.trainer import Trainer
from robot_rl.policy import Policy
from robot_rl.rollout.loop import run_episode
from robot_rl.settings.gym_agent import with_agent_chosen
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.vision.features import pca_of_demos, run_features
from robot_rl.vision.pretrained import load_backbone

_PCA_RESETS, _PCA_STEPS = 16, 3  # Random play for the PCA's frames. It is not stored or counted.


def train(run: RunDirectory, settings: GymSettings) -> dict[str, Any]:
    started_s, disk = time.monotonic(), Disk(run.path, settings.min_free_mb)
    disk.wait_for_space()
    with open_gym(run, settings.task) as env:
        backbone = load_backbone(settings.vision) if env.spaces.cameras else None
        with run.writing():
            recover_run(run)
            loop = _LocalLoop(run, settings, env, backbone)
            with contextlib.closing(Loggers(run, settings)) as loggers, StopRequest() as stop:
                loop.run(loggers, disk, stop)
    return loop.summary() | {"wall_s": round(time.monotonic() - started_s, 1)}


class _LocalLoop:
    """It is also the control loop's policy, so that each step is taken by the newest weights."""

    def __init__(
        self, run: RunDirectory, settings: GymSettings, env: GymAdapter, backbone: StateDict | None
    ) -> None:
        self._run, self._env, spaces = run, env, env.spaces
        self._store, self._steps = gym_store(run, settings, spaces), 0
        self._returns: list[tuple[int, float]] = []  # With the step at which each episode ended.
        self._judged: list[EpisodeSummary] = []  # Those of which the environment reports success.
        self._stalls = StallWatch()
        self._check_episodes()
        demos = [e for e in self._store.summaries() if e.is_imported and e.end == "success"]
        self._settings = settings = with_agent_chosen(settings, bool(demos and spaces.cameras))
        # A base policy is refitted on whole episodes, as on a robot. SAC learns at each step.
        self._by_episode = settings.agent.method == "residual"
        if self._by_episode and not demos:
            raise InputError(
                "agent=residual clones successful demonstrations, and the run has none. Run "
                "`robot-rl import`, or use agent=sac."
            )
        needs_pca = not (run.encoder_file.exists() or run.has_checkpoints())
        pca = None
        if backbone and needs_pca and self._by_episode:
            pca = pca_of_demos(settings, spaces.cameras, self._store, demos)
        elif backbone and needs_pca:
            pca = _fit_pca(settings, env, backbone)
        run.remember(settings)
        if pca:
            with replacing_models(run, run.encoder_file):
                save_state_dict(run.encoder_file, pca)
        keep_backups(run)
        self._basis = basis_of(run, settings)
        self._features = run_features(run, settings, spaces.cameras)
        saved = (
            None if must_begin_anew(run, settings) else load_latest_checkpoints(run.checkpoints_dir)
        )
        last, channels = saved and saved["forward"], len(spaces.cameras) * settings.vision.channels
        self._config = config = for_gym(settings, spaces.action_size, bool(spaces.cameras))
        self._source = source = GymEpisodes(run, settings, self._store, spaces)
        fields, learned = spaces.field_sizes, last.head if last else None
        encoder: Encoder
        if self._by_episode:
            encoder = TrainableBasePolicy(fields, config, source, settings.seed, learned or {})
        else:
            encoder = self._encoder = GymEncoder(fields, channels, learned)
        self._trainer = Trainer(config, encoder, source, Labels(), settings.seed)
        if last:
            self._trainer.resume(self._store.summaries(), last)
            log(f"Resuming at {self._steps} steps.")
        else:
            self._trainer.begin(self._store.summaries())
            if encoder.report:
                log(encoder.report)

    def run(self, loggers: Loggers, disk: Disk, stop: StopRequest) -> None:
        settings, saved_at_s, self._stop = self._settings, time.monotonic(), stop
        with Progress("train", settings.steps) as progress:
            self._learn()  # From the episodes that were stored after the last checkpoint.
            while self._steps < settings.steps and not stop.requested():
                episode = self._run_episode()
                write = functools.partial(self._store.add, episode.id, encode_episode(episode))
                disk.insist(write, stop.requested)
                self._end_episode(episode)
                if episode.end != "abort":
                    self._returns.append((self._steps, float(episode.rewards.sum())))
                    figures = {"return": self._returns[-1][1], "steps": episode.steps}
                    loggers.log(self._steps, {"episode": figures, "learner": self._trainer.metrics})
                    recent = self.summary()["mean_return"]
                    progress.update(self._steps, f"{self._steps} steps  return {recent:.4g}")
                if time.monotonic() - saved_at_s > CHECKPOINT_EVERY_S:
                    self._save()
                    saved_at_s = time.monotonic()
                disk.wait_for_space(stop.requested)
        self._save()
        if self._returns:
            draw_returns(self._env.name, self._returns, self._run.curve_file)

    def summary(self) -> dict[str, Any]:
        recent = [value for _, value in self._returns[-RECENT_EPISODES:]]
        return {
            "steps": self._steps,
            "updates": self._trainer.updates,
            "episodes": len(self._returns),
            "demo_steps": len(self._trainer.replay.demo),
            "mean_return": float(np.mean(recent)) if recent else None,
        }

    def act(self, observation: Observation) -> np.ndarray:
        spaces = self._env.spaces
        if self._steps < self._settings.agent.random_steps:
            return spaces.random_action(self._rng)
        return (self._policy if self._by_episode else self._newest_policy()).act(observation, True)

    def _newest_policy(self) -> Policy:
        weights, plugins = self._trainer.policy(), self._config.plugins
        _require_finite(weights)
        return Policy(self._env.spaces, weights, self._features, self._rng, plugins=plugins)

    def _run_episode(self) -> Episode:
        self._rng = stream(self._settings.seed, "exploration", self._steps)
        self.version = self._trainer.updates
        self._env.reset(self._rng)
        self._features.take()
        if self._by_episode:
            self._policy = self._newest_policy()
        else:
            self._vector = self._encoder.raw_step(self._env.observation, self._features)
        episode = run_episode(self._env, "online", self, after_step=self._after_step)
        assert episode
        return episode

    def _end_episode(self, episode: Episode) -> None:
        summary = summary_of(episode)
        if self._by_episode:
            self._features(self._env.observation)  # Nothing has read the last frame.
            self._source.offer(episode, self._features.take())
            self._trainer.add(summary)
            self._learn()
        else:
            self._trainer.end_episode(summary)
        if summary.end != "abort" and summary.simulator_success is not None:
            self._judged.append(
                summary._replace(end="success") if summary.simulator_success else summary
            )
            self._stalls.check(self._judged, len(self._judged), has_operator=False)

    def _after_step(self, steps: int) -> bool:
        self._steps += 1
        if not self._by_episode:
            self._learn_from_step()
        return self._steps >= self._settings.steps or self._stop.requested()

    def _learn_from_step(self) -> None:
        env, before = self._env, self._vector
        self._features.take()
        self._vector = self._encoder.raw_step(env.observation, self._features)
        action, discount = env.spaces.from_env(env.executed), self._settings.agent.discount
        step = before, action, env.dense_reward, self._vector, 0 if env.is_terminal else discount
        columns: list[Any] = [*step, 0, [], 0, 0]  # Nothing to imitate, and no discrete gripper.
        self._trainer.add_step(Batch(*(np.array([each], np.float32) for each in columns)))
        self._learn()

    def _learn(self) -> None:
        while self._trainer.has_work and not self._stop.requested():
            self._trainer.train_step()

    def _check_episodes(self) -> None:
        """Quarantines damaged episodes, refuses imports that do not fit, and counts the steps."""
        for name in list(self._store.paths):
            try:
                episode = self._store.load(name)
            except Damaged as error:
                log(f"Warning: {error} It is quarantined as {self._store.quarantine(name)}.")
                continue
            self._steps += episode.steps * (episode.kind == "online")
            if episode.kind == "online" and episode.end != "abort":
                self._returns.append((self._steps, float(episode.rewards.sum())))

    def _save(self) -> None:
        checkpoint = self._trainer.checkpoint()
        _require_finite(StateDict(checkpoint.agent | checkpoint.head, {}))
        keep_checkpoints(self._run, {"forward": checkpoint}, self._basis)


def _require_finite(weights: StateDict) -> None:
    if not weights.is_finite():
        raise RobotRlError("training diverged: its weights are not finite. Episodes are kept.")


def _fit_pca(settings: GymSettings, env: GymAdapter, backbone: StateDict) -> StateDict:
    from robot_rl.vision.extractor import fit_pca  # Only images need PyTorch.

    rng, frames = stream(settings.seed, "encoder"), list[np.ndarray]()
    for _ in range(_PCA_RESETS):
        env.reset(rng)
        frames += env.observation.images.values()
        for _ in range(_PCA_STEPS):
            *_, info = env.step(env.spaces.random_action(rng))
            frames += env.observation.images.values()
            if info["end"]:
                break
    return fit_pca(backbone, np.stack(frames), settings.vision.channels)
