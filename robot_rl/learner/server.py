"""The learner's server. It keeps answering actors, however busy the training thread is."""

import contextlib
import dataclasses
import itertools
import time
from collections import deque
from typing import NamedTuple

from robot_rl.core.episode import is_actor_name, is_episode_id
from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.core.state_dict import StateDict
from robot_rl.data.disk import Disk, is_full
from robot_rl.learner.ingest import EpisodeIngest
from robot_rl.settings.compatibility import limit_values, loosening, specs, task_difference
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import difference
from robot_rl.transport.link import ActorGone, LearnerEnd
from robot_rl.transport.messages import (
    Ack,
    HandshakeError,
    LabelUpdate,
    Message,
    ModelUpdate,
    Nack,
    Ping,
    Register,
    Status,
    Upload,
    Weights,
)

_POLL_S, _STATUS_EVERY_S = 0.02, 1.0
_MAX_ACTORS = 64


class Models(NamedTuple):
    encoder: StateDict
    classifier: StateDict
    confirmed: StateDict


@dataclasses.dataclass
class ActorConnection:
    registration: Register
    name: str
    number: int
    demos: list[str]
    has_uploaded_all: bool = False
    models: Models | None = None  # This and `weights` are the last ones sent.
    weights: Weights | None = None


class LearnerServer:
    def __init__(
        self,
        link: LearnerEnd,
        settings: Settings,
        ingest: EpisodeIngest,
        disk: Disk,
        backbone_sha256: str,
    ) -> None:
        self._link, self._settings, self._ingest, self._disk = link, settings, ingest, disk
        self._backbone_sha256 = backbone_sha256
        self._actors: dict[bytes, ActorConnection] = {}
        self._weights: Weights | None = None
        self._status_due_s = 0.0
        # The training thread sets these two.
        self.models: Models | None = None
        self.publications: deque[Weights] = deque()

    @property
    def is_empty(self) -> bool:
        return not self._actors

    @property
    def is_awaited(self) -> bool:
        """Whether an actor is waiting for weights, with every demonstration uploaded."""
        actors = list(self._actors.values())
        has_driver = any(actor.registration.drives for actor in actors)
        return has_driver and all(actor.has_uploaded_all for actor in actors)

    def serve_once(self) -> None:
        if received := self._link.receive(_POLL_S):
            self._handle(*received)
        while self.publications:  # Every one, in order, so that a fast run is repeatable.
            self._weights = self.publications.popleft()
            self._bring_up_to_date()
        self._bring_up_to_date()
        if time.monotonic() > self._status_due_s:
            self._status_due_s = time.monotonic() + _STATUS_EVERY_S
            for route in list(self._actors):
                self._send(route, self._status(route))

    def _handle(self, route: bytes, message: Message) -> None:
        actor = self._actors.get(route)
        match message:
            case Register():
                self._send(route, self._register(route, message))
            case Ping():
                if actor:
                    actor.has_uploaded_all = message.has_uploaded_all
                self._send(route, self._status(route, message.number))
            case Upload() | LabelUpdate() if actor and not self._disk.trouble():
                self._send(route, self._store(route, actor, message))
            case _:  # The actor learns from this why nothing was stored.
                self._send(route, self._status(route))

    def _store(
        self, route: bytes, actor: ActorConnection, message: Upload | LabelUpdate
    ) -> Message:
        ingest = self._ingest
        try:
            if isinstance(message, LabelUpdate):
                ingest.update_label(message)
                return message
            ingest.store_upload(message)
            return Ack(message.episode_id, ingest.stored_steps, ingest.direction_for(actor.name))
        except InputError as error:
            actor.demos = [name for name in actor.demos if name != message.episode_id]
            return Nack(message.episode_id[:32], isinstance(message, LabelUpdate), str(error))
        except OSError as error:
            if not is_full(error):
                raise
            return dataclasses.replace(self._status(route), paused="its disk is full")

    def _refusal(self, registration: Register) -> str | None:
        """Says why the actor does not fit this run, or returns None."""
        own = specs(self._settings.task, self._backbone_sha256 if registration.drives else None)
        widest = limit_values(own)  # An actor's limits may be tighter.
        if different := task_difference(own, registration.specs, widest):
            return f"the learner's {different:.300}."
        if looser := loosening(widest, registration.specs):
            return f"the learner's {looser:.300}, and an actor's may only be tighter."
        for key, value in own.items():
            if key != "task" and (different := difference(value, registration.specs.get(key), key)):
                return f"the learner's {different:.300}."
        if not is_actor_name(registration.name) or not all(map(is_episode_id, registration.demos)):
            return "its name or its demonstrations' ids cannot be read."
        return None

    def _register(self, route: bytes, new: Register) -> Message:
        if refusal := self._refusal(new):
            return HandshakeError(refusal)
        for other, actor in list(self._actors.items()):
            if actor.registration.process == new.process:  # It has reconnected.
                del self._actors[other]  # It may have missed some messages, so it starts afresh.
                self._actors[route] = ActorConnection(new, actor.name, actor.number, new.demos)
                return self._status(route)
            self._send(other, self._status(other))  # Frees the name of one that has gone.
        if len(self._actors) >= _MAX_ACTORS:
            return HandshakeError(f"the learner has {_MAX_ACTORS} actors already.")
        names = {actor.name for actor in self._actors.values()}
        numbers = {actor.number for actor in self._actors.values()}
        variants = (f"{new.name[:60]}-{n}" if n > 1 else new.name for n in itertools.count(1))
        name = next(name for name in variants if name not in names)
        number = next(number for number in itertools.count() if number not in numbers)
        self._actors[route] = ActorConnection(new, name, number, new.demos)
        log(f"Actor {name} joined.")
        return self._status(route)

    def _status(self, route: bytes, ping: int = 0) -> Status:
        if (actor := self._actors.get(route)) is None:
            return Status(ping, is_known=False)
        ingest, paused = self._ingest, self._disk.trouble()
        direction, wanted = ingest.direction_for(actor.name), ingest.ids_to_upload(actor.demos)
        return Status(ping, True, ingest.stored_steps, direction, wanted, paused, ingest.verdicts())

    def _bring_up_to_date(self) -> None:
        models, weights, budget = self.models, self._weights, self._settings.budget_steps
        for route, actor in list(self._actors.items()):
            if not (actor.registration.drives and models and weights):
                continue
            if actor.models is not models:
                if not self._send(route, ModelUpdate(*models, actor.name, actor.number, budget)):
                    continue
                actor.models = models
            if actor.weights is not weights and self._send(route, weights):
                actor.weights = weights

    def _send(self, route: bytes, message: Message) -> bool:
        with contextlib.suppress(ActorGone):
            return self._link.send(route, message)
        if actor := self._actors.pop(route, None):
            log(f"Actor {actor.name} left.")
        return False
