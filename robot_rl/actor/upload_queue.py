"""Delivers each episode and label from the actor's disk to the learner's, across any restart."""

import contextlib
import math
import re
import socket
import time
import uuid

import numpy as np

from robot_rl.actor.outbox import Outbox
from robot_rl.core.episode import Episode, is_episode_id
from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_review
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.compatibility import specs
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import MAX_MESSAGE_BYTES, ActorEnd
from robot_rl.transport.messages import (
    Ack,
    LabelUpdate,
    Message,
    Nack,
    Ping,
    Register,
    Status,
    Upload,
)

_PING_EVERY_S = 1.0
_WINDOW = 4  # Episodes in flight at once, so that a backlog cannot choke a slow link.
_ENVELOPE_BYTES = 2**20


class UploadQueue:
    """A message is resent only when the reply to a later ping shows that it was lost."""

    def __init__(
        self, link: ActorEnd, run: RunDirectory, settings: Settings, backbone_sha256: str | None
    ) -> None:
        self._link, self._run, self.outbox = link, run, Outbox(run)
        self._store = EpisodeStore(run.episodes_dir)
        demos = [episode.id for episode in self._store.summaries() if episode.kind == "demo"]
        name = settings.link.actor_name or re.sub(r"[^\w.-]", "_", socket.gethostname())[:64]
        own = specs(settings.task, backbone_sha256)
        self._registration = Register(
            own, name or "actor", uuid.uuid4().hex, demos, bool(backbone_sha256)
        )
        self._is_known = self._is_paused = False
        self._wanted: list[str] = []
        self._unavailable: set[str] = set()
        self._features: dict[str, np.ndarray] = {}  # Of the newest episode.
        self._in_flight: dict[tuple[type, str], int] = {}  # With the last ping before each.
        self._pings, self._pinged_at_s = 0, -math.inf

    @property
    def has_pending(self) -> bool:
        return bool(self.outbox.steps or self.outbox.reviews)

    @property
    def is_done(self) -> bool:
        """Whether the learner has everything that it wants from this actor."""
        return self._is_known and not self.has_pending and not set(self._wanted) - self._unavailable

    def add(self, episode: Episode, features: np.ndarray, review: dict | None = None) -> None:
        if review:  # First, so that no kill leaves the episode without it.
            self.outbox.update_label(episode.id, review)
        content, self._features = encode_episode(episode), {episode.id: features}
        try:
            self.outbox.add(episode.id, content, episode.steps)
        except OSError:
            self.outbox.keep_copies(0)  # The only copy of an episode matters more than backups.
            self.outbox.add(episode.id, content, episode.steps)

    def update_label(self, episode_id: str, changes: dict) -> None:
        self.outbox.update_label(episode_id, changes)
        self._in_flight.pop((LabelUpdate, episode_id), None)

    def send_due(self) -> None:
        if not self._is_known:
            self._send("", self._registration)
        elif not self._is_paused:
            self._send_episodes()
            for name, changes in self.outbox.reviews.items():
                if name not in self.outbox.steps:  # The learner must have its episode first.
                    self._send(name, LabelUpdate(name, changes))
        is_due = time.monotonic() - self._pinged_at_s > _PING_EVERY_S
        if is_due and self._link.send(Ping(self._pings + 1, self.is_done)):
            self._pings, self._pinged_at_s = self._pings + 1, time.monotonic()

    def handle(self, message: Message) -> None:
        match message:
            case Status():
                sent = self._in_flight.items()
                self._in_flight = {what: ping for what, ping in sent if ping >= message.ping}
                self._is_known, self._is_paused = message.is_known, bool(message.paused)
                self._wanted = [name for name in message.wanted or () if is_episode_id(name)]
            case Ack(episode_id=name):
                self._in_flight.pop((Upload, name), None)
                self.outbox.acknowledge(name)
                self._wanted = [other for other in self._wanted if other != name]
            case LabelUpdate(episode_id=name):
                self.outbox.acknowledge_review(name, message.changes)
            case Nack(episode_id=name):
                self._in_flight.pop((LabelUpdate if message.is_review else Upload, name), None)
                self._give_up(name, message.is_review, message.reason)

    def _send_episodes(self) -> None:
        for name in [*self._wanted, *self.outbox.steps]:
            if sum(kind is Upload for kind, _ in self._in_flight) >= _WINDOW:
                return
            if (Upload, name) in self._in_flight or name in self._unavailable:
                continue
            if (upload := self._upload(name)) is None:
                self.outbox.acknowledge(name)
                self._unavailable.add(name)
            elif len(upload.episode) > MAX_MESSAGE_BYTES - _ENVELOPE_BYTES:
                self._give_up(name, False, f"it is over {MAX_MESSAGE_BYTES // 2**20} MiB.")
            elif not self._send(name, upload):
                return

    def _upload(self, name: str) -> Upload | None:
        if (content := self.outbox.content(name)) is not None:
            features, room = self._features.get(name), MAX_MESSAGE_BYTES - _ENVELOPE_BYTES
            reviews = self.outbox.reviews
            fits = features is not None and len(content) + features.nbytes < room
            return Upload(name, content, features if fits else None, None, reviews.get(name))
        with contextlib.suppress(KeyError, OSError):  # Else it is a demonstration, or not here.
            content, file = self._store.paths[name].read_bytes(), self._run.review_file(name)
            try:
                review = vars(load_review(file)) if file.exists() else None
                labels = self._store.read_labels(name) if name in self._registration.demos else None
                return Upload(name, content, None, labels, review)
            except InputError as error:
                log(f"Episode {name} is not sent: {error}")
        return None

    def _give_up(self, name: str, is_review: bool, reason: str) -> None:
        self.outbox.reject(name, is_review, reason)
        if not is_review:
            self._unavailable.add(name)

    def _send(self, name: str, message: Message) -> bool:
        """Sends the message unless it is in flight. Returns whether it now is."""
        if (what := (type(message), name)) not in self._in_flight and self._link.send(message):
            self._in_flight[what] = self._pings
        return what in self._in_flight
