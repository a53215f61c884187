"""`train task=gym`: act, store and update, step by step."""

import contextlib
import functools
import itertools
import time
from typing import Any

import numpy as np

from robot_rl.agents.plain_agent import PlainAgent
from robot_rl.agents.replay_buffer import ReplayBuffer
from robot_rl.commands.gym.experience import (
    as_env_episode,
    episode_rows,
    require_within_bounds,
    step_rows,
)
from robot_rl.commands.gym.policy import Inputs, choose
from robot_rl.commands.gym.world import Step, World, open_world
from robot_rl.core.actions import ActionLayout
from robot_rl.core.episode import Episode
from robot_rl.core.errors import Damaged, RobotRlError
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict
from robot_rl.core.stopping import StopRequest
from robot_rl.data.checkpoints import (
    Checkpoint,
    basis_of,
    keep_checkpoints,
    load_latest_checkpoints,
    must_begin_anew,
)
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import imported_episodes
from robot_rl.data.external.mapping import as_experience
from robot_rl.data.metrics import RECENT_EPISODES
from robot_rl.data.model_files import keep_backups, replacing_models
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.learner.logging import Loggers
from robot_rl.learner.plots import draw_returns
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.vision.pretrained import load_backbone

_CHECKPOINT_EVERY_S = 30.0
_LOOKS, _STEPS_A_LOOK = 16, 3  # Frames for the PCA. They are not stored or counted.


def train(run: RunDirectory, settings: GymSettings) -> dict[str, Any]:
    started_s, disk = time.monotonic(), Disk(run.path, settings.min_free_mb)
    disk.wait_for_space()
    with open_world(run, settings.task) as world:
        trunk = load_backbone(settings.vision) if world.spaces.cameras else None
        with run.writing():
            recover_run(run)
            practice = _Practice(run, settings, world, trunk)
            with contextlib.closing(Loggers(run, settings)) as loggers, StopRequest() as stop:
                practice.run(loggers, disk, stop)
    return practice.summary() | {"wall_s": round(time.monotonic() - started_s, 1)}


def gym_store(run: RunDirectory, settings: GymSettings, world: World) -> EpisodeStore:
    require_within_bounds(
        imported_episodes(EpisodeStore(run.episodes_dir)), world.spaces, settings.imported
    )
    adapt = functools.partial(as_env_episode, spaces=world.spaces, rules=settings.imported)
    return EpisodeStore(run.episodes_dir, adapt)


class _Practice:
    def __init__(
        self, run: RunDirectory, settings: GymSettings, world: World, trunk: StateDict | None
    ) -> None:
        self._run, self._settings, self._world = run, settings, world
        agent, spaces, self._store = settings.agent, world.spaces, gym_store(run, settings, world)
        self._store.without_images()  # A mapping that does not fit is refused here.
        encoder = self._encoder(trunk) if trunk else None
        self._inputs = Inputs(spaces, trunk, encoder)
        run.remember(settings)
        if encoder and not run.encoder_file.exists():
            with replacing_models(run, run.encoder_file):
                save_state_dict(run.encoder_file, encoder)
        keep_backups(run)
        self._basis = basis_of(run, settings)
        self._replay = ReplayBuffer(agent.replay_steps, 1, agent.discount, ActionLayout())
        self._steps, self._returns = 0, list[tuple[int, float]]()  # By the step that they ended at.
        for name in list(self._store.paths):
            self._take_in(name)
        zeros = {name: np.zeros(size) for name, size in spaces.field_sizes.items()}
        black = dict.fromkeys(spaces.cameras, spaces.sized(np.zeros((2, 2, 3), np.uint8)))
        sizes = len(self._inputs.row(zeros, black)), spaces.action_size
        self._agent = PlainAgent(agent.for_updates(), *sizes, stream(settings.seed, "agent"))
        self._learned_steps = self._updates = 0
        self._metrics: dict[str, float] = {}
        resumes = not must_begin_anew(run, settings)
        if resumes and (checkpoints := load_latest_checkpoints(run.checkpoints_dir)):
            self._agent.restore((last := checkpoints["forward"]).agent)
            self._learned_steps, self._updates = min(last.learned_steps, self._steps), last.updates
            log(f"Resuming at {self._steps} steps.")

    def run(self, loggers: Loggers, disk: Disk, stop: StopRequest) -> None:
        settings, saved_at_s, self._stop = self._settings, time.monotonic(), stop
        with Progress("train", settings.steps) as progress:
            self._learn()  # From what was stored after the last checkpoint.
            while self._steps < settings.steps and not stop.requested():
                self._rng = stream(settings.seed, "exploration", self._steps)
                episode = self._world.play(
                    self._rng, self._inputs.row, self._act, self._after_step, self._updates
                )
                write = functools.partial(self._store.add, episode.id, encode_episode(episode))
                disk.insist(write, stop.requested)
                self._note_return(episode)
                if episode.end != "abort":
                    figures = {"return": self._returns[-1][1], "steps": episode.steps}
                    loggers.log(self._steps, {"episode": figures, "learner": self._metrics})
                    recent = self.summary()["mean_return"]
                    progress.update(self._steps, f"{self._steps} steps  return {recent:.4g}")
                if time.monotonic() - saved_at_s > _CHECKPOINT_EVERY_S:
                    self._save()
                    saved_at_s = time.monotonic()
                disk.wait_for_space(stop.requested)
        self._save()
        if self._returns:
            draw_returns(str(settings.task.id), self._returns, self._run.curve_file)

    def summary(self) -> dict[str, Any]:
        recent = [value for _, value in self._returns[-RECENT_EPISODES:]]
        return {
            "steps": self._steps,
            "updates": self._updates,
            "episodes": len(self._returns),
            "demo_steps": len(self._replay.demo),
            "mean_return": float(np.mean(recent)) if recent else None,
        }

    def _act(self, row: np.ndarray) -> np.ndarray:
        if self._steps < self._settings.agent.random_steps:
            return self._at_random(row)
        return choose(self._agent.actor, self._world.spaces, row, self._rng)

    def _at_random(self, row: np.ndarray) -> np.ndarray:
        spaces = self._world.spaces
        return spaces.to_env(self._rng.uniform(-1, 1, spaces.action_size))

    def _after_step(self, step: Step) -> bool:
        self._replay.online.add(step_rows(step, self._world.spaces, self._settings.agent.discount))
        self._steps += 1
        self._learn()
        return self._steps >= self._settings.steps or self._stop.requested()

    def _learn(self) -> None:
        agent = self._settings.agent
        while self._learned_steps < self._steps and not self._stop.requested():
            if self._learned_steps >= agent.random_steps:
                rng = stream(self._settings.seed, "replay", self._learned_steps)
                batches = self._replay.sample(rng, agent.updates_per_step, agent.batch_size)
                self._metrics = self._agent.update(batches)
                self._updates += agent.updates_per_step
                if not np.isfinite(list(self._metrics.values())).all():
                    raise RobotRlError("training diverged: its loss is not finite.")
            self._learned_steps += 1

    def _take_in(self, name: str) -> None:
        try:
            episode = as_experience(self._store.load(name))
        except Damaged as error:
            log(f"Warning: {error} It is set aside as {self._store.quarantine(name)}.")
            return
        if episode is None:
            return
        inputs = self._inputs.rows(episode.state, episode.images)
        rows = episode_rows(episode, inputs, self._world.spaces, self._settings.agent.discount)
        (self._replay.online if episode.kind == "online" else self._replay.demo).add(rows)
        if episode.kind == "online":
            self._steps += episode.steps
            self._note_return(episode)

    def _note_return(self, episode: Episode) -> None:
        if episode.end != "abort":
            self._returns.append((self._steps, float(episode.rewards.sum())))

    def _encoder(self, trunk: StateDict) -> StateDict:
        from robot_rl.vision.encoder import fit_encoder

        if self._run.encoder_file.exists() or self._run.has_checkpoints():
            return load_state_dict(self._run.encoder_file)
        self._rng, steps = stream(self._settings.seed, "encoder"), itertools.count(1)
        looks = [
            self._world.play(
                self._rng,
                lambda state, images: np.empty(0),
                self._at_random,
                lambda step: next(steps) % _STEPS_A_LOOK == 0,
            )
            for _ in range(_LOOKS)
        ]
        frames = np.concatenate([own for look in looks for own in look.images.values()])
        return fit_encoder(trunk, frames, self._settings.vision.channels)

    def _save(self) -> None:
        arrays = self._agent.to_arrays()
        metadata = self._updates, self._learned_steps, len(self._store), 0, None
        keep_checkpoints(self._run, {"forward": Checkpoint(arrays, {}, *metadata)}, self._basis)
