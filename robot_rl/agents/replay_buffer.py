"""RLPD's replay buffer: n-step transitions, sampled half from online steps and half from demos."""

import threading
from collections import deque
from typing import NamedTuple

import numpy as np

from robot_rl.core.actions import ActionLayout
from robot_rl.core.episode import RECENT_EPISODES, Episode

_REACTION_STEPS = 2


class Batch(NamedTuple):
    observations: np.ndarray
    actions: np.ndarray  # The continuous ones, within ±1.
    returns: np.ndarray  # The discounted rewards up to `next_observations`.
    next_observations: np.ndarray
    discounts: np.ndarray  # On the value of `next_observations`; 0 after a terminal step.
    imitate: np.ndarray  # 1 for an operator's step in a successful episode.
    gripper_actions: np.ndarray  # A column for each discrete gripper.
    gripper_commands: np.ndarray  # Their number up to `next_observations`, discounted as rewards.
    imitate_gripper: np.ndarray  # As `imitate`, but 0 just before the operator's command.
    # The target of the actor's guidance loss, and its weights. An encoder may add them to a sample.
    guide_actions: np.ndarray | None = None
    guide_weights: np.ndarray | None = None

    @property
    def columns(self) -> list[np.ndarray]:
        return [column for column in self if column is not None]

    def rows(self, index: np.ndarray | int) -> "Batch":
        return Batch(*(column[index] for column in self.columns))

    def last(self) -> "Batch":
        """The last of several stacked batches."""
        return self.rows(-1)


def transitions(
    episode: Episode,
    observations: np.ndarray,
    n_step: int,
    discount: float,
    layout: ActionLayout,
    imitate_failures: bool = False,
) -> Batch:
    """A transition for each of the episode's T steps, from its T+1 observation vectors."""
    steps, by_operator = episode.steps, episode.by_operator
    # A return stops at an intervention: the policy gets no credit for what the operator then did.
    stops = np.append(np.flatnonzero(by_operator[1:] & ~by_operator[:-1]) + 1, steps)
    first = np.arange(steps)
    last = np.minimum(first + n_step, stops[np.searchsorted(stops, first, side="right")])
    motions = np.delete(episode.actions, layout.gripper_columns, axis=1)
    commands = episode.actions[:, layout.gripper_columns]
    returns, command_counts = np.zeros((2, steps))
    for ahead in range(min(n_step, steps)):
        counted = first[first + ahead < last]
        returns[counted] += discount**ahead * episode.rewards[counted + ahead]
        command_counts[counted] += discount**ahead * np.abs(commands[counted + ahead]).sum(axis=1)
    discounts = np.where((last == steps) & episode.is_terminal, 0.0, discount ** (last - first))
    imitate = is_worth_imitating(episode) & (imitate_failures or episode.end == "success")
    # Operators command late. Imitating the wait before a command would teach waiting for ever.
    is_command = np.append(commands.any(axis=1), np.zeros(_REACTION_STEPS, bool))
    is_due = np.any([is_command[first + 1 + ahead] for ahead in range(_REACTION_STEPS)], axis=0)
    of_motion = observations[first], motions, returns, observations[last], discounts, imitate
    of_gripper = commands, command_counts, imitate & (is_command[first] | ~is_due)
    return Batch(*(column.astype(np.float32) for column in (*of_motion, *of_gripper)))


def is_worth_imitating(episode: Episode) -> np.ndarray:
    """The operator's steps, less the idle ones, unless those wait for a gripper."""
    waits = [v[:-1, 0] > 0 for name, v in episode.state.items() if name.endswith("gripper_moving")]
    return episode.by_operator & np.any([episode.actions.any(axis=1), *waits], axis=0)


class RingBuffer:
    """The newest `capacity` transitions."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: list[np.ndarray] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Batch) -> None:
        if not self._columns:
            self._columns = [
                np.empty((self._capacity, *c.shape[1:]), c.dtype) for c in rows.columns
            ]
        count = len(rows.actions)
        slots = (self._added + np.arange(count))[-self._capacity :] % self._capacity
        for column, values in zip(self._columns, rows.columns, strict=True):
            column[slots] = values[-self._capacity :]
        self._added += count

    def take(self, index: np.ndarray | slice) -> Batch:
        return Batch(*(column[: len(self)][index] for column in self._columns))


class ReplayBuffer:
    def __init__(self, capacity: int) -> None:
        self._lock = threading.Lock()
        self.online = RingBuffer(capacity)
        self.demo = RingBuffer(capacity)
        self._was_rewarded = deque[bool](maxlen=RECENT_EPISODES)

    @property
    def rewarded_fraction(self) -> float:
        """Of the last 20 online episodes, those that got a reward with no intervention."""
        return sum(self._was_rewarded) / RECENT_EPISODES

    @property
    def is_empty(self) -> bool:
        return not (self.online or self.demo)

    def add(self, episode: Episode, rows: Batch) -> None:
        """An intervention goes into both buffers. All imported steps count as demonstrations."""
        with self._lock:
            if episode.kind == "online" and not episode.is_imported:
                self.online.add(rows)
                if episode.end != "abort":
                    self._was_rewarded.append(not episode.human_steps and any(episode.rewards))
            self.demo.add(rows if episode.is_imported else rows.rows(episode.by_operator))

    def sample(self, rng: np.random.Generator, batches: int, batch_size: int) -> Batch:
        """Arrays of shape (batches, batch_size, ...). An empty buffer's half is the other's."""
        with self._lock:
            buffers = (self.online or self.demo, self.demo or self.online)
            sizes = (batch_size - batch_size // 2, batch_size // 2)
            halves = [
                buffer.take(rng.integers(len(buffer), size=(batches, size))).columns
                for buffer, size in zip(buffers, sizes, strict=True)
            ]
        return Batch(*(np.concatenate(pair, axis=1) for pair in zip(*halves, strict=True)))
