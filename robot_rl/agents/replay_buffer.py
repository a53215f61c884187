"""Replay for RLPD: n-step transitions, half from online steps and half from the operator's."""

import threading
from typing import NamedTuple

import numpy as np

from robot_rl.core.actions import ActionLayout
from robot_rl.core.episode import Episode
from robot_rl.core.state_dict import Arrays, prefixed, under

_REACTION_STEPS = 2


class Batch(NamedTuple):
    inputs: np.ndarray
    actions: np.ndarray  # The motions.
    returns: np.ndarray  # The discounted rewards up to `next_inputs`.
    next_inputs: np.ndarray
    discounts: np.ndarray  # On the value at `next_inputs`; 0 after a terminal step.
    imitate: np.ndarray  # 1 where an operator drove, on the way to a success.
    grips: np.ndarray  # A column for each gripper.
    toggles: np.ndarray  # The gripper commands up to `next_inputs`, discounted like rewards.
    imitate_grips: np.ndarray  # As `imitate`, but 0 while the operator was about to command.

    def rows(self, index: np.ndarray | int) -> "Batch":
        return Batch(*(column[index] for column in self))

    def last(self) -> "Batch":
        """Of several batches."""
        return self.rows(-1)


def transitions(
    episode: Episode,
    inputs: np.ndarray,
    n_step: int,
    discount: float,
    layout: ActionLayout,
    copy_failures: bool = False,
) -> Batch:
    """One row a step. `inputs` holds the agent's view of the T+1 observations."""
    steps, by_operator = episode.steps, episode.by_operator
    # A return stops at a takeover: the policy gets no credit for what the operator then did.
    stops = np.append(np.flatnonzero(by_operator[1:] & ~by_operator[:-1]) + 1, steps)
    first = np.arange(steps)
    last = np.minimum(first + n_step, stops[np.searchsorted(stops, first, side="right")])
    motions, grips = (
        episode.actions[:, c] for c in (layout.motion_columns, layout.gripper_columns)
    )
    returns, toggles = np.zeros((2, steps))
    for ahead in range(min(n_step, steps)):
        counted = first[first + ahead < last]
        returns[counted] += discount**ahead * episode.rewards[counted + ahead]
        toggles[counted] += discount**ahead * np.abs(grips[counted + ahead]).sum(axis=1)
    discounts = np.where((last == steps) & episode.is_terminal, 0.0, discount ** (last - first))
    imitate = _is_worth_copying(episode) & (copy_failures or episode.end == "success")
    # Operators command late. Copying the wait before it would teach a policy to wait for ever.
    commands = np.append(grips.any(axis=1), np.zeros(_REACTION_STEPS, bool))
    is_due = np.any([commands[first + 1 + ahead] for ahead in range(_REACTION_STEPS)], axis=0)
    of_gripper = grips, toggles, imitate & (commands[first] | ~is_due)
    columns = (inputs[first], motions, returns, inputs[last], discounts, imitate, *of_gripper)
    return Batch(*(column.astype(np.float32) for column in columns))


def _is_worth_copying(episode: Episode) -> np.ndarray:
    """A person's pauses for thought are not, but their wait for a gripper is."""
    waits = [v[:-1, 0] > 0 for name, v in episode.state.items() if name.endswith("gripper_moving")]
    return episode.by_operator & np.any([episode.actions.any(axis=1), *waits], axis=0)


class RingBuffer:
    """The newest `capacity` rows."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: list[np.ndarray] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Batch) -> None:
        if not self._columns:
            self._columns = [np.empty((self._capacity, *c.shape[1:]), c.dtype) for c in rows]
        count = len(rows.actions)
        slots = (self._added + np.arange(count))[-self._capacity :] % self._capacity
        for column, values in zip(self._columns, rows, strict=True):
            column[slots] = values[-self._capacity :]
        self._added += count

    def take(self, slots: np.ndarray) -> Batch:
        return Batch(*self._columns).rows(slots)

    def to_arrays(self) -> Arrays:
        columns = zip(Batch._fields, self._columns, strict=False)
        return {name: column[: len(self)] for name, column in columns} | {
            "added": np.array(self._added)
        }

    def restore(self, arrays: Arrays) -> None:
        """Of an empty ring. Each row gets its old slot, so the same samples follow."""
        if added := int(arrays["added"]):
            self.add(Batch(*(arrays[name] for name in Batch._fields)))
            self._added = added


class ReplayBuffer:
    def __init__(self, capacity: int, n_step: int, discount: float, layout: ActionLayout) -> None:
        self._n_step, self._discount, self._layout = n_step, discount, layout
        self._lock = threading.Lock()
        self.online = RingBuffer(capacity)
        self.demo = RingBuffer(capacity)

    @property
    def is_empty(self) -> bool:
        return not (self.online or self.demo)

    def add(self, episode: Episode, inputs: np.ndarray) -> None:
        if episode.is_imported:
            self.add_prior(episode, inputs)
            return
        rows = transitions(episode, inputs, self._n_step, self._discount, self._layout)
        with self._lock:
            if episode.kind == "online":
                self.online.add(rows)
            self.demo.add(rows.rows(episode.by_operator))

    def add_prior(self, episode: Episode, inputs: np.ndarray) -> None:
        """An earlier run's or another tool's. All its steps go beside the demonstrations."""
        rows = transitions(episode, inputs, self._n_step, self._discount, self._layout)
        with self._lock:
            self.demo.add(rows)

    def add_for_cloning(self, episode: Episode, inputs: np.ndarray) -> None:
        """Only the operator's steps: in a successful demonstration, or in any takeover."""
        if episode.kind == "online" or episode.end == "success":
            rows = transitions(episode, inputs, 1, self._discount, self._layout, copy_failures=True)
            with self._lock:
                self.demo.add(rows.rows(rows.imitate > 0))

    def to_arrays(self) -> Arrays:
        return prefixed("online", self.online.to_arrays()) | prefixed("demo", self.demo.to_arrays())

    def restore(self, arrays: Arrays) -> None:
        self.online.restore(under("online", arrays))
        self.demo.restore(under("demo", arrays))

    def sample(self, rng: np.random.Generator, batches: int, batch_size: int) -> Batch:
        """Arrays of shape (batches, batch_size, ...). An empty half is filled from the other."""
        with self._lock:
            rings = (self.online or self.demo, self.demo or self.online)
            sizes = (batch_size - batch_size // 2, batch_size // 2)
            halves = [
                ring.take(rng.integers(len(ring), size=(batches, size)))
                for ring, size in zip(rings, sizes, strict=True)
            ]
        return Batch(*(np.concatenate(pair, axis=1) for pair in zip(*halves, strict=True)))
