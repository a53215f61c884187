"""The two ends of the link between actor and learner."""

import contextlib

import zmq

from robot_rl.core.errors import InputError
from robot_rl.transport.messages import HandshakeError, Message
from robot_rl.transport.sockets import ClientEnd, Endpoint
from robot_rl.transport.wire import MalformedMessage, OtherProtocol, decode, encode

MAX_MESSAGE_BYTES = 2**28
_QUEUED_OUT, _QUEUED_IN = 64, 4  # Messages for each actor. These bound the learner's memory.
_FLUSH_MS = 200


class ActorGone(Exception):
    pass


class LearnerEnd(Endpoint):
    def __init__(self, address: str, keys: str | None = None) -> None:
        super().__init__(zmq.ROUTER, MAX_MESSAGE_BYTES, _FLUSH_MS)
        self._socket.router_mandatory = True
        self._socket.sndhwm, self._socket.rcvhwm = _QUEUED_OUT, _QUEUED_IN
        self._bind(address, "link.address", keys)

    def send(self, actor: bytes, message: Message) -> bool:
        """Returns False if its queue is full. Raises `ActorGone` if it has disconnected."""
        try:
            return self._send(actor, encode(message))
        except zmq.ZMQError:
            raise ActorGone from None

    def receive(self, timeout_s: float) -> tuple[bytes, Message] | None:
        """The sender and its message. What cannot be read is refused, and gives None."""
        frames = self._receive(timeout_s)
        if frames is None:
            return None
        try:
            return frames[0], decode(frames[-1], Message)
        except MalformedMessage as error:
            with contextlib.suppress(ActorGone):
                self.send(frames[0], HandshakeError(str(error)))
            return None


class ActorEnd(ClientEnd):
    def __init__(self, address: str, keys: str | None = None) -> None:
        super().__init__(address, "link.address", keys, MAX_MESSAGE_BYTES, _FLUSH_MS)

    def send(self, message: Message) -> bool:
        """Returns False if no learner is connected, or its queue is full."""
        return self._send(encode(message))

    def receive(self, timeout_s: float) -> Message | None:
        frames = self._receive(timeout_s)
        try:
            return decode(frames[-1], Message) if frames else None
        except OtherProtocol as error:
            raise InputError(str(error)) from None
        except MalformedMessage:
            raise InputError(f"what answers at {self.address} is not a robot-rl learner.") from None
