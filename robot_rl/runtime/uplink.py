"""The actor's dealings with the learner. They happen between episodes, never during one."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.files import read_json, write_atomically, write_json
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import has_launcher
from robot_rl.core.trees import as_tree
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.verdicts import FORMAT_VERSION
from robot_rl.transport.link import ActorEnd
from robot_rl.transport.messages import (
    Ack,
    Amendment,
    Finished,
    Hello,
    Refusal,
    Upload,
    Weights,
    Welcome,
)

_ASK_AGAIN_S = 5.0
_POLL_S = 0.05
_LAST_ACK_WAIT_S = 8.0  # The learner may be in the middle of refitting its head.


class Uplink:
    """Episodes and reviews stay in the outbox, on the actor's disk, until they are acknowledged."""

    welcome: Welcome
    weights: Weights

    def __init__(
        self, link: ActorEnd, settings: Settings, outbox: Path, stop: Callable[[], bool]
    ) -> None:
        self._link, self._outbox, self._stop = link, outbox, stop
        self._hello = Hello(as_tree(settings.task))
        self._timeout_s = settings.link.timeout_s
        left_over = sorted(outbox.glob("*.npz"), key=lambda file: file.stat().st_mtime_ns)
        self._unacknowledged = {file.stem: 0 for file in left_over}  # Steps by episode id.
        self._amendments = {f.stem: read_json(f, FORMAT_VERSION) for f in outbox.glob("*.json")}
        self._stored_steps = self._last_episode_steps = 0
        self._learned_steps = -1
        self.direction: Direction = "forward"  # Where the stored episodes leave off.
        self._learner_finished = False
        self._heard_at_s = self._asked_at_s = self._checked_at_s = time.monotonic()

    @property
    def steps_done(self) -> int:
        return self._stored_steps + sum(self._unacknowledged.values())

    @property
    def steps_left(self) -> int:
        return 0 if self._learner_finished else self.welcome.budget_steps - self.steps_done

    def join(self) -> bool:
        """Waits for weights, and hands in what an earlier actor left. False if stopped first."""
        self._link.send(self._hello)
        self._wait_until(lambda: self._learned_steps >= 0 and not self._is_owed)
        return not self._stop() and not self._learner_finished

    def upload(self, episode: Episode, features: np.ndarray) -> None:
        content = encode_episode(episode)
        write_atomically(self._outbox / f"{episode.id}.npz", content)
        self._expect_answer()
        self._unacknowledged[episode.id] = self._last_episode_steps = episode.steps
        self._link.send(Upload(content, features))

    def amend(self, episode_id: str, changes: dict) -> None:
        changes = self._amendments.get(episode_id, {}) | changes
        write_json(
            self._outbox / f"{episode_id}.json", {"format_version": FORMAT_VERSION} | changes
        )
        self._expect_answer()
        self._amendments[episode_id] = changes
        self._link.send(Amendment(episode_id, changes))

    def health(self) -> tuple[bool, str]:
        """As of the last time that the arm stood still."""
        if self._learned_steps < 0:
            return False, "waiting for its first weights"
        if self._is_owed and (silent_s := self._checked_at_s - self._heard_at_s) > _ASK_AGAIN_S:
            return False, f"silent for {silent_s:.0f} s; {len(self._unacknowledged)} episodes wait"
        return True, f"{self.weights.version} updates"

    def take_newest_weights(self) -> None:
        """Does not wait."""
        while self._receive(0):
            pass
        if self._is_owed:
            self._mind_silence()

    def wait_for_learner(self) -> None:
        """Until the weights have learned from all episodes but the one just sent.

        One episode of slack lets both processes work at once. Stopping at the first such
        weights, not the newest, makes a fast run repeatable.
        """
        self._wait_until(
            lambda: (
                not self._unacknowledged
                and self._learned_steps >= self._stored_steps - self._last_episode_steps
            )
        )

    def leave(self) -> None:
        self._wait_until(lambda: not self._is_owed)

    def flush(self) -> None:
        """Gives the learner a few seconds to acknowledge, even after a request to stop."""
        deadline_s = time.monotonic() + _LAST_ACK_WAIT_S
        while self._is_owed and not self._learner_finished and time.monotonic() < deadline_s:
            self._receive(_POLL_S)

    @property
    def _is_owed(self) -> bool:
        return bool(self._unacknowledged or self._amendments)

    def _expect_answer(self) -> None:
        if not self._is_owed:  # Silence counts from when an answer is due.
            self._heard_at_s = self._asked_at_s = time.monotonic()

    def _wait_until(self, done: Callable[[], bool]) -> None:
        while not (done() or self._stop() or self._learner_finished):
            if not self._receive(_POLL_S):
                self._mind_silence()

    def _mind_silence(self) -> None:
        now_s = self._checked_at_s = time.monotonic()
        # A learner may take minutes to fit its first models. If it dies, `train` ends us.
        is_starting = has_launcher() and self._learned_steps < 0
        if now_s - self._heard_at_s > self._timeout_s and not is_starting:
            kept = f" Unsent episodes wait in {self._outbox}." if self._unacknowledged else ""
            raise RobotRlError(
                f"no word from a learner at {self._link.address} for {self._timeout_s:g} s "
                f"(link.timeout_s). Is `robot-rl learner` running?{kept}"
            )
        if now_s - max(self._heard_at_s, self._asked_at_s) > _ASK_AGAIN_S:
            self._asked_at_s = now_s
            self._link.send(self._hello)  # A learner that was restarted does not know us.

    def _receive(self, timeout_s: float) -> bool:
        message = self._link.receive(timeout_s)
        if isinstance(message, Welcome | Ack):
            self.direction = "backward" if message.direction == "backward" else "forward"
        match message:
            case None:
                return False
            case Refusal():
                raise InputError(f"the learner refused this actor: {message.reason}")
            case Welcome():
                self._accept(message)
            case Weights():
                self.weights, self._learned_steps = message, message.learned_steps
            case Ack():
                self._stored_steps = message.stored_steps
                if self._unacknowledged.pop(message.episode_id, None) is not None:
                    (self._outbox / f"{message.episode_id}.npz").unlink(missing_ok=True)
            case Amendment() if self._amendments.get(message.episode_id) == message.changes:
                del self._amendments[message.episode_id]
                (self._outbox / f"{message.episode_id}.json").unlink(missing_ok=True)
            case Finished():
                self._learner_finished = True
        self._heard_at_s = time.monotonic()
        return True

    def _accept(self, welcome: Welcome) -> None:
        if self._learned_steps >= 0 and welcome.encoder.sha256() != self.welcome.encoder.sha256():
            raise InputError(f"the learner at {self._link.address} now serves another run.")
        self.welcome, self._stored_steps = welcome, welcome.stored_steps
        for episode_id in list(self._unacknowledged):
            steps = self._unacknowledged.pop(episode_id)
            with contextlib.suppress(FileNotFoundError):  # Another actor handed it in.
                content = (self._outbox / f"{episode_id}.npz").read_bytes()
                self._unacknowledged[episode_id] = steps
                self._link.send(Upload(content, None))
        for episode_id, changes in self._amendments.items():
            self._link.send(Amendment(episode_id, changes))
