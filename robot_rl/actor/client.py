"""The actor's client of the learner. It is used between episodes, never during one."""

import math
import time
from collections.abc import Callable

import numpy as np

from robot_rl.actor.upload_queue import UploadQueue
from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.data.disk import Disk
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd
from robot_rl.transport.messages import Ack, HandshakeError, ModelUpdate, Status, Weights

_POLL_S, _SILENT_S = 0.05, 5.0
_LAST_ACK_WAIT_S = 1.0


class LearnerClient:
    models: ModelUpdate
    weights: Weights

    def __init__(
        self,
        link: ActorEnd,
        run: RunDirectory,
        settings: Settings,
        stop: Callable[[], bool],
        backbone_sha256: str | None,
    ) -> None:
        """With no `backbone_sha256`, it only uploads demonstrations."""
        self._link, self._stop, self._disk = link, stop, Disk(run.path, settings.min_free_mb)
        self._uploads = UploadQueue(link, run, settings, backbone_sha256)
        self._timeout_s, self._outbox_dir = settings.link.timeout_s, run.outbox_dir
        self._realtime = settings.realtime
        self._stored_steps = self._last_episode_steps = 0
        self._learned_steps = -1
        self._heard_at_s, self._is_silent = time.monotonic(), False
        self._paused: str | None = None
        self.verdicts = 0  # In the learner's run.
        self.direction: Direction = "forward"  # Of the next episode, going by the stored ones.

    @property
    def steps_done(self) -> int:
        return self._stored_steps + sum(self._uploads.outbox.steps.values())

    @property
    def steps_left(self) -> int:
        return self.models.budget_steps - self.steps_done

    def join(self) -> bool:
        """Uploads what the learner lacks, and waits for weights. Returns False if stopped first."""
        self._heard_at_s = time.monotonic()  # Opening the rig may have taken long.
        self._wait_until(lambda: self._learned_steps >= 0 and self._uploads.is_done)
        return not self._stop()

    def upload_demos(self, timeout_s: float) -> bool:
        """Uploads pending episodes without waiting for weights. Returns False on timeout."""
        self._wait_until(
            lambda: self._uploads.is_done or time.monotonic() - self._heard_at_s > timeout_s
        )
        return self._uploads.is_done

    def has_budget(self) -> bool:
        """Whether steps remain. At the end it asks the learner, in case an ack was lost."""
        self._wait_until(lambda: self.steps_left > 0 or not self._uploads.has_pending)
        return self.steps_left > 0 and not self._stop()

    def wait_for_space(self) -> bool:
        """Waits for room on this disk and on the learner's. Returns whether it had to wait."""
        must_wait = bool(self._disk.trouble() or self._paused)
        self._disk.wait_for_space(self._stop)
        self._wait_until(lambda: not self._paused)
        return must_wait

    def upload(self, episode: Episode, features: np.ndarray, review: dict | None = None) -> None:
        self._last_episode_steps = episode.steps
        self._disk.insist(lambda: self._uploads.add(episode, features, review), self._stop)
        self._uploads.send_due()

    def write_label_ahead(self, episode_id: str, changes: dict) -> None:
        self._uploads.outbox.write_ahead(episode_id, changes)

    def update_label(self, episode_id: str, changes: dict) -> None:
        self._disk.insist(lambda: self._uploads.update_label(episode_id, changes), self._stop)
        self._uploads.send_due()

    def health(self) -> tuple[bool, str]:
        """The link's state, as of the last time that the arm stood still."""
        if self._paused:
            return False, f"paused: {self._paused}"
        if self._is_silent:
            return False, f"silent; {len(self._uploads.outbox.steps)} episodes wait"
        if self._learned_steps < 0:
            return False, "waiting for its first weights"
        return True, f"{self.weights.version} updates"

    def take_newest_weights(self) -> None:
        """Handles the messages that have arrived, without waiting."""
        while self._receive(0):
            pass
        self._uploads.send_due()
        self._check_timeout()

    def wait_for_learner(self) -> None:
        """Waits for weights that have learned from every episode but the one just sent.

        One episode of slack lets both processes work at once. Stopping at the first such
        weights, not the newest, makes a fast run repeatable.
        """
        self._wait_until(lambda: not self._uploads.outbox.steps)
        wanted_steps = self._stored_steps - self._last_episode_steps
        self._wait_until(lambda: self._learned_steps >= min(wanted_steps, self._stored_steps))

    def leave(self) -> None:
        self._wait_until(lambda: not self._uploads.has_pending)

    def flush(self) -> None:
        """Gives the learner a moment to acknowledge, even after a request to stop."""
        deadline_s = time.monotonic() + _LAST_ACK_WAIT_S
        while self._uploads.has_pending and time.monotonic() < deadline_s:
            self._uploads.send_due()
            self._receive(_POLL_S)

    def _wait_until(self, done: Callable[[], bool]) -> None:
        while not (done() or self._stop()):
            self._uploads.send_due()
            if not self._receive(_POLL_S):
                self._check_timeout()

    def _check_timeout(self) -> None:
        silent_s, address = time.monotonic() - self._heard_at_s, self._link.address
        if self._learned_steps < 0 and (why := self._link.turned_away()):
            raise InputError(f"the learner at {address} refused this actor: {why}")
        if silent_s > self._timeout_s:
            is_kept = self._uploads.outbox.steps
            raise RobotRlError(
                f"no word from a learner at {address} for {self._timeout_s:g} s (link.timeout_s)"
                + (f": {why}" if (why := self._link.turned_away()) else ". Is it running?")
                + (f" Unsent episodes wait in {self._outbox_dir}." if is_kept else "")
            )
        if silent_s > _SILENT_S and self._learned_steps >= 0 and not self._is_silent:
            self._is_silent, left_s = True, math.ceil(self._timeout_s - silent_s)
            doing = f"carries on with weights {self.weights.version}" if self._realtime else "waits"
            log(f"The learner is silent. The actor {doing}, for up to {left_s} s more.")

    def _receive(self, timeout_s: float) -> bool:
        if (message := self._link.receive(timeout_s)) is None:
            return False
        self._uploads.handle(message)
        match message:
            case HandshakeError():
                raise InputError(f"the learner refused this actor: {message.reason}")
            case Status(is_known=True) | Ack():
                self._stored_steps = message.stored_steps
                self.direction = "backward" if message.direction == "backward" else "forward"
                self.verdicts = message.verdicts if isinstance(message, Status) else self.verdicts
                self._note_pause(message.paused if isinstance(message, Status) else None)
            case ModelUpdate():
                self._accept(message)
            case Weights() if not message.policy.is_finite():
                log(f"Weights {message.version} are not finite, and are not used.")
            case Weights() if hasattr(self, "models"):
                self.weights, self._learned_steps = message, message.learned_steps
        if self._is_silent:
            log("The learner is back.")
        self._heard_at_s, self._is_silent = time.monotonic(), False
        return True

    def _note_pause(self, why: str | None) -> None:
        if why and not self._paused:
            log(f"Paused by the learner: {why}.")
        self._paused = why

    def _accept(self, models: ModelUpdate) -> None:
        address = self._link.address
        if hasattr(self, "models") and models.encoder.sha256() != self.models.encoder.sha256():
            raise InputError(f"the learner at {address} now serves another run.")
        if not all(m.is_finite() for m in (models.encoder, models.classifier, models.confirmed)):
            raise InputError(f"the learner at {address} sent models that are not finite.")
        self.models = models
