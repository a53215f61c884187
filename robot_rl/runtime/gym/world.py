"""Makes the Gymnasium environment, and plays one episode in it."""

import contextlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from robot_rl.core.episode import NO_WEIGHTS, End, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.gym_settings import GymTaskSettings
from robot_rl.envs.gl import choose_gl_backend
from robot_rl.runtime.gym.spaces import Named, Spaces

_USUAL_MAX_STEPS, _USUAL_HZ = 1000, 10
_SUCCESS_KEYS = ("is_success", "success", "succeed")


class Step(NamedTuple):
    row: np.ndarray
    action: np.ndarray
    reward: float
    next_row: np.ndarray
    is_terminal: bool


@contextlib.contextmanager
def open_world(task: GymTaskSettings) -> Iterator["World"]:
    with contextlib.suppress(InputError):  # Most environments render nothing.
        choose_gl_backend()
    try:
        env = gymnasium.make(str(task.id), max_episode_steps=task.max_steps, **task.kwargs)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise InputError(f"cannot make task.id={task.id}: {str(error)[:400]}") from None
    if not (env.spec and env.spec.max_episode_steps):
        env = gymnasium.wrappers.TimeLimit(env, _USUAL_MAX_STEPS)
    with env:
        yield World(env, task)


class World:
    def __init__(self, env: gymnasium.Env, task: GymTaskSettings) -> None:
        self._env, self._name, self.spaces = env, str(task.id), Spaces.of(env, task.image_size_px)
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
        seen = [self._read(self._env.reset(seed=int(rng.integers(2**31)))[0])]
        row, actions, rewards, reports = see(*seen[0]), [], [], []
        end: End | None = None
        while end is None:
            actions.append(act(row))
            observation, reward, is_terminal, is_cut, info = self._env.step(actions[-1].copy())
            rewards.append(float(reward))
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

    def _read(self, observation: Any, reward: float = 0) -> tuple[Named, Named]:
        state, images = self.spaces.read(observation)
        if not np.isfinite(np.concatenate([[reward], *state.values()])).all():
            raise RobotRlError(f"{self._name} gave a number that is not finite. Episodes are kept.")
        return state, images
