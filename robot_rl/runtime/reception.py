"""The learner's side of the link. It goes on answering, however busy the learning is."""

import contextlib
import dataclasses
import itertools
import time
from collections import deque

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import is_actor_name, is_episode_id
from robot_rl.core.errors import InputError
from robot_rl.core.limit_keys import limit_values, loosening, task_difference
from robot_rl.core.log import say
from robot_rl.core.settings import Settings
from robot_rl.core.trees import difference
from robot_rl.data.disk import Disk, is_full
from robot_rl.runtime.handshake import specs
from robot_rl.runtime.intake import Intake
from robot_rl.transport.link import ActorGone, LearnerEnd
from robot_rl.transport.messages import (
    Ack,
    Amendment,
    Hello,
    Message,
    Ping,
    Refusal,
    Rejection,
    Status,
    Upload,
    Weights,
    Welcome,
)

_POLL_S, _STATUS_EVERY_S = 0.02, 1.0
_MOST_ACTORS = 64


@dataclasses.dataclass
class Seat:
    hello: Hello
    name: str
    number: int
    demos: list[str]
    has_handed_in_all: bool = False
    models: tuple[Bundle, Bundle] | None = None  # These two as last sent.
    weights: Weights | None = None


class Reception:
    def __init__(
        self, link: LearnerEnd, settings: Settings, intake: Intake, disk: Disk, trunk_sha256: str
    ) -> None:
        self._link, self._settings, self._intake, self._disk = link, settings, intake, disk
        self._trunk_sha256 = trunk_sha256
        self._seats: dict[bytes, Seat] = {}
        self._weights: Weights | None = None
        self._status_due_s = 0.0
        # The learning thread sets these two.
        self.models: tuple[Bundle, Bundle] | None = None  # The encoder and the classifier.
        self.publications: deque[Weights] = deque()

    @property
    def is_empty(self) -> bool:
        return not self._seats

    @property
    def is_awaited(self) -> bool:
        """An actor wants to drive, and no demonstration is still on its way."""
        seats = list(self._seats.values())
        return any(s.hello.drives for s in seats) and all(s.has_handed_in_all for s in seats)

    def answer(self) -> None:
        if received := self._link.receive(_POLL_S):
            self._heed(*received)
        while self.publications:  # Every one, in order, so that a fast run is repeatable.
            self._weights = self.publications.popleft()
            self._bring_up_to_date()
        self._bring_up_to_date()
        if time.monotonic() > self._status_due_s:
            self._status_due_s = time.monotonic() + _STATUS_EVERY_S
            for route in list(self._seats):
                self._send(route, self._status(route))

    def _heed(self, route: bytes, message: Message) -> None:
        seat = self._seats.get(route)
        match message:
            case Hello():
                self._send(route, self._greet(route, message))
            case Ping():
                if seat:
                    seat.has_handed_in_all = message.has_handed_in_all
                self._send(route, self._status(route, message.number))
            case Upload() | Amendment() if seat and not self._disk.trouble():
                self._send(route, self._store(route, seat, message))
            case _:  # The actor learns from this why nothing was stored.
                self._send(route, self._status(route))

    def _store(self, route: bytes, seat: Seat, message: Upload | Amendment) -> Message:
        intake = self._intake
        try:
            if isinstance(message, Amendment):
                intake.amend(message)
                return message
            intake.keep(message)
            return Ack(message.episode_id, intake.stored_steps, intake.direction_for(seat.name))
        except InputError as error:
            seat.demos = [name for name in seat.demos if name != message.episode_id]
            return Rejection(message.episode_id[:32], isinstance(message, Amendment), str(error))
        except OSError as error:
            if not is_full(error):
                raise
            return dataclasses.replace(self._status(route), paused="its disk is full")

    def _greet(self, route: bytes, hello: Hello) -> Message:
        own = specs(self._settings.task, self._trunk_sha256 if hello.drives else None)
        widest = limit_values(own)  # An actor's limits may be tighter.
        if different := task_difference(own, hello.specs, widest):
            return Refusal(f"the learner's {different:.300}.")
        if looser := loosening(widest, hello.specs):
            return Refusal(f"the learner's {looser:.300}, and an actor's may only be tighter.")
        for key in [key for key in own if key != "task"]:
            if different := difference(own[key], hello.specs.get(key), key):
                return Refusal(f"the learner's {different:.300}.")
        if not is_actor_name(hello.name) or not all(map(is_episode_id, hello.demos)):
            return Refusal("its name or its demonstrations' ids cannot be read.")
        for other, seat in list(self._seats.items()):
            if seat.hello.process == hello.process:  # It has reconnected, and may have missed some.
                del self._seats[other]
                self._seats[route] = Seat(hello, seat.name, seat.number, hello.demos)
                return self._status(route)
            self._send(other, self._status(other))  # Frees the name of one that has gone.
        if len(self._seats) >= _MOST_ACTORS:
            return Refusal(f"the learner has {_MOST_ACTORS} actors already.")
        names = {seat.name for seat in self._seats.values()}
        numbers = {seat.number for seat in self._seats.values()}
        variants = (f"{hello.name[:60]}-{n}" if n > 1 else hello.name for n in itertools.count(1))
        name = next(name for name in variants if name not in names)
        number = next(number for number in itertools.count() if number not in numbers)
        self._seats[route] = Seat(hello, name, number, hello.demos)
        say(f"Actor {name} joined.")
        return self._status(route)

    def _status(self, route: bytes, ping: int = 0) -> Status:
        if (seat := self._seats.get(route)) is None:
            return Status(ping, is_known=False)
        intake, paused = self._intake, self._disk.trouble()
        way = intake.direction_for(seat.name)
        return Status(ping, True, intake.stored_steps, way, intake.wanted(seat.demos), paused)

    def _bring_up_to_date(self) -> None:
        models, weights, budget = self.models, self._weights, self._settings.budget_steps
        for route, seat in list(self._seats.items()):
            if not (seat.hello.drives and models and weights):
                continue
            if seat.models is not models:
                if not self._send(route, Welcome(*models, seat.name, seat.number, budget)):
                    continue
                seat.models = models
            if seat.weights is not weights and self._send(route, weights):
                seat.weights = weights

    def _send(self, route: bytes, message: Message) -> bool:
        with contextlib.suppress(ActorGone):
            return self._link.send(route, message)
        if seat := self._seats.pop(route, None):
            say(f"Actor {seat.name} left.")
        return False
