"""Replay for RLPD: n-step transitions, half from online steps and half from the operator's."""

import threading
from typing import NamedTuple

import numpy as np

from robot_rl.core.episode import Episode


class Transitions(NamedTuple):
    inputs: np.ndarray
    actions: np.ndarray
    returns: np.ndarray  # The discounted rewards up to `next_inputs`.
    next_inputs: np.ndarray
    discounts: np.ndarray  # On the value at `next_inputs`; 0 after a terminal step.
    imitate: np.ndarray  # 1 where an operator drove, on the way to a success.


def transitions(episode: Episode, inputs: np.ndarray, n_step: int, discount: float) -> Transitions:
    """One row a step. `inputs` holds the agent's view of the T+1 observations."""
    steps, by_operator = episode.steps, episode.by_operator
    # A return stops at a takeover: the policy gets no credit for what the operator then did.
    stops = np.append(np.flatnonzero(by_operator[1:] & ~by_operator[:-1]) + 1, steps)
    first = np.arange(steps)
    last = np.minimum(first + n_step, stops[np.searchsorted(stops, first, side="right")])
    returns = np.zeros(steps)
    for ahead in range(min(n_step, steps)):
        counted = first[first + ahead < last]
        returns[counted] += discount**ahead * episode.rewards[counted + ahead]
    discounts = np.where((last == steps) & episode.is_terminal, 0.0, discount ** (last - first))
    # A person's pauses for thought are not worth copying.
    imitate = by_operator & episode.actions.any(axis=1) & (episode.end == "success")
    columns = (inputs[first], episode.actions, returns, inputs[last], discounts, imitate)
    return Transitions(*(column.astype(np.float32) for column in columns))


class Ring:
    """The newest `capacity` rows."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: list[np.ndarray] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Transitions) -> None:
        if not self._columns:
            self._columns = [np.empty((self._capacity, *c.shape[1:]), c.dtype) for c in rows]
        count = len(rows.actions)
        slots = (self._added + np.arange(count))[-self._capacity :] % self._capacity
        for column, values in zip(self._columns, rows, strict=True):
            column[slots] = values[-self._capacity :]
        self._added += count

    def take(self, slots: np.ndarray) -> Transitions:
        return Transitions(*(column[slots] for column in self._columns))


class Replay:
    def __init__(self, capacity: int, n_step: int, discount: float) -> None:
        self._n_step, self._discount = n_step, discount
        self._lock = threading.Lock()
        self.online = Ring(capacity)
        self.demo = Ring(capacity)

    @property
    def is_empty(self) -> bool:
        return not (self.online or self.demo)

    def add(self, episode: Episode, inputs: np.ndarray) -> None:
        rows = transitions(episode, inputs, self._n_step, self._discount)
        with self._lock:
            if episode.kind == "online":
                self.online.add(rows)
            self.demo.add(Transitions(*(column[episode.by_operator] for column in rows)))

    def sample(self, rng: np.random.Generator, batches: int, batch_size: int) -> Transitions:
        """Arrays of shape (batches, batch_size, ...). An empty half is filled from the other."""
        with self._lock:
            rings = (self.online or self.demo, self.demo or self.online)
            sizes = (batch_size - batch_size // 2, batch_size // 2)
            halves = [
                ring.take(rng.integers(len(ring), size=(batches, size)))
                for ring, size in zip(rings, sizes, strict=True)
            ]
        return Transitions(*(np.concatenate(pair, axis=1) for pair in zip(*halves, strict=True)))
