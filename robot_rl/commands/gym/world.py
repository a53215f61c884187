"""Makes the Gymnasium environment, and plays one episode in it."""

import contextlib
import os
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from robot_rl.commands.gym.spaces import Named, Spaces
from robot_rl.core.episode import NO_WEIGHTS, End, Episode
from robot_rl.core.errors import Damaged, InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.schema.gym import GymTaskSettings

_USUAL_MAX_STEPS, _USUAL_HZ = 1000, 10
_SUCCESS_KEYS = ("is_success", "success", "succeed")
_API = (
    "Gymnasium's reset takes a seed and returns two values, and its step returns five, with "
    "terminated and truncated."
)


class Step(NamedTuple):
    row: np.ndarray
    action: np.ndarray
    reward: float
    next_row: np.ndarray
    is_terminal: bool


@contextlib.contextmanager
def open_world(run: RunDirectory, task: GymTaskSettings) -> Iterator["World"]:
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
        env = gymnasium.wrappers.TimeLimit(env, _USUAL_MAX_STEPS)
    with env:
        yield World(env, str(task.id), _as_stored(run, Spaces.of(env, task.image_size_px)))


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


class World:
    def __init__(self, env: gymnasium.Env, name: str, spaces: Spaces) -> None:
        self._env, self._name, self.spaces, self._has_stepped = env, name, spaces, False
        rate_hz = env.metadata.get("render_fps") or _USUAL_HZ
        self.period_s = float(getattr(env.unwrapped, "dt", None) or 1 / rate_hz)

    def play(
        self,
        rng: np.random.Generator,
        see: Callable[[Named, Named], np.ndarray],
        act: Callable[[np.ndarray], np.ndarray],
        after_step: Callable[[Step], bool] = lambda step: False,
        version: int = NO_WEIGHTS,
    ) -> Episode:
        """`see` makes the agent's row. `after_step` returns True to abort."""
        with self._first_calls_explained():
            observation, _ = self._env.reset(seed=int(rng.integers(2**31)))
        seen = [self._read(observation)]
        row, actions, rewards, reports = see(*seen[0]), [], [], []
        end: End | None = None
        while end is None:
            actions.append(act(row))
            with self._first_calls_explained():
                observation, reward, is_terminal, is_cut, info = self._env.step(actions[-1].copy())
            self._has_stepped = True
            if (given := np.asarray(reward)).size != 1 or given.dtype.kind not in "biuf":
                raise InputError(f"{self._name} must give one number as its reward, not {reward}.")
            rewards.append(float(given.item()))
            seen.append(self._read(observation, rewards[-1]))
            reports += [bool(info[key]) for key in _SUCCESS_KEYS if key in info]
            step = Step(row, actions[-1].ravel(), rewards[-1], see(*seen[-1]), bool(is_terminal))
            row, is_aborted = step.next_row, after_step(step)
            if is_terminal:
                end = "success" if reports and reports[-1] else "failure"
            elif is_cut or is_aborted:
                end = "timeout" if is_cut else "abort"
        state, images = ({n: np.stack([o[i][n] for o in seen]) for n in seen[0][i]} for i in (0, 1))
        taken = np.reshape(actions, (len(actions), -1))
        return Episode(
            id=uuid.uuid4().hex[:16],
            kind="online",
            task=self._name,
            period_s=self.period_s,
            end=end,
            images=images,
            image_times_s=dict.fromkeys(images, self.period_s * np.arange(len(seen))),
            state=state,
            tool_poses=np.empty((len(seen), 0)),
            proposals=taken,
            actions=taken,
            sources=np.full(len(taken), "policy"),
            weights_versions=np.full(len(taken), version),
            rewards=np.array(rewards, np.float32),
            simulator_success=reports[-1] if reports else None,
        )

    @contextlib.contextmanager
    def _first_calls_explained(self) -> Iterator[None]:
        """Gymnasium's wrappers meet an environment for old Gym with errors that name no cause."""
        try:
            yield
        except (AssertionError, TypeError, ValueError) as error:
            if self._has_stepped:
                raise
            raise InputError(f"{self._name} fails at its start: {_located(error)} {_API}") from None

    def _read(self, observation: Any, reward: float = 0) -> tuple[Named, Named]:
        state, images = self.spaces.read(observation)
        if not np.isfinite(np.concatenate([[reward], *state.values()])).all():
            raise RobotRlError(f"{self._name} gave a number that is not finite. Episodes are kept.")
        return state, images
