"""Any Gymnasium environment, behind the interface that the control loop runs episodes on."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from robot_rl.core.episode import End, Episode
from robot_rl.core.errors import Damaged, InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory
from robot_rl.envs.gym_spaces import Spaces
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.schema.gym import GymTaskSettings

_DEFAULT_MAX_STEPS, _DEFAULT_HZ = 1000, 10
_SUCCESS_KEYS = ("is_success", "success", "succeed")
_API = (
    "Gymnasium's reset takes a seed and returns two values, and its step returns five, with "
    "terminated and truncated."
)


@contextlib.contextmanager
def open_gym(run: RunDirectory, task: GymTaskSettings) -> Iterator["GymAdapter"]:
    with contextlib.suppress(InputError):  # Most environments render nothing.
        os.environ["MUJOCO_GL"] = choose_gl_backend()
    try:
        env = gymnasium.make(str(task.id), max_episode_steps=task.max_steps, **task.kwargs)
    except gymnasium.error.Error as error:
        raise InputError(f"cannot make task.id={task.id}: {str(error)[:400]}") from None
    except Exception as error:
        mujoco = sys.modules.get("mujoco")
        doubt = f" It may need another MuJoCo than {mujoco.__version__}." if mujoco else ""
        raise InputError(f"cannot make task.id={task.id}: {_located(error)}{doubt}") from None
    if not (env.spec and env.spec.max_episode_steps):
        env = gymnasium.wrappers.TimeLimit(env, _DEFAULT_MAX_STEPS)
    with env:
        yield GymAdapter(env, str(task.id), _as_stored(run, Spaces.of(env, task.image_size_px)))


class GymAdapter:
    """An `EpisodeEnv`. It has no arm to hold, no clock to wait for and no camera to freeze."""

    fault = None

    def __init__(self, env: gymnasium.Env, name: str, spaces: Spaces) -> None:
        self._env, self.name, self.spaces, self._has_stepped = env, name, spaces, False
        rate_hz = env.metadata.get("render_fps") or _DEFAULT_HZ
        self.period_s = float(getattr(env.unwrapped, "dt", None) or 1 / rate_hz)
        self.action_size = spaces.action_size

    def reset(self, rng: np.random.Generator) -> None:
        with self._first_calls_explained():
            observation, _ = self._env.reset(seed=int(rng.integers(2**31)))
        self._steps, self.dense_reward, self.is_terminal = 0, 0.0, False
        self._is_success: bool | None = None  # As `info` last said.
        self._observe(observation)

    def step(self, action: np.ndarray) -> tuple[dict[str, End | None]]:
        with self._first_calls_explained():
            observation, reward, self.is_terminal, is_truncated, info = self._env.step(
                action.copy()
            )
        self._has_stepped, self._steps, self.executed = True, self._steps + 1, action.ravel()
        if (given := np.asarray(reward)).size != 1 or given.dtype.kind not in "biuf":
            raise InputError(f"{self.name} must give one number as its reward, not {reward}.")
        self.dense_reward = float(given.item())
        self._observe(observation)
        for key in (key for key in _SUCCESS_KEYS if key in info):
            self._is_success = bool(info[key])
        if self.is_terminal:
            return ({"end": "success" if self._is_success else "failure"},)
        return ({"end": "timeout" if is_truncated else None},)

    def finish(self, episode: Episode) -> Episode:
        return replace(episode, simulator_success=self._is_success)

    def stale_frames(self) -> list:
        return []

    def hold(self) -> None:
        pass

    wait_for_cycle = allow_another_step = hold

    def _observe(self, observation: Any) -> None:
        read = self.spaces.read(observation)
        if not np.isfinite(np.concatenate([[self.dense_reward], *read.state.values()])).all():
            raise RobotRlError(f"{self.name} gave a number that is not finite. Episodes are kept.")
        times_s = dict.fromkeys(read.images, self._steps * self.period_s)
        self.observation = replace(read, image_times_s=times_s)

    @contextlib.contextmanager
    def _first_calls_explained(self) -> Iterator[None]:
        """With an environment for old Gym, Gymnasium's wrappers raise errors that name no cause."""
        try:
            yield
        except (AssertionError, TypeError, ValueError) as error:
            if self._has_stepped:
                raise
            raise InputError(f"{self.name} fails at its start: {_located(error)} {_API}") from None


def _as_stored(run: RunDirectory, spaces: Spaces) -> Spaces:
    """A run whose episodes hold only an image's first channels has networks of that size."""
    fewer = replace(spaces, reads_all_channels=False)
    if fewer.cameras == spaces.cameras:
        return spaces
    store = EpisodeStore(run.episodes_dir)
    for summary in (each for each in store.summaries() if not each.is_imported):
        with contextlib.suppress(Damaged):
            if store.load(summary.id).images.keys() != set(fewer.cameras):
                break
            log("Warning: this run holds only its images' first channels. A new one reads all.")
            return fewer
    return spaces


def _located(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{repr(error)[:400]}, at {frame.filename}:{frame.lineno}."
