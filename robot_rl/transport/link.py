"""The two ends of the link between actor and learner."""

import zmq

from robot_rl.core.errors import InputError
from robot_rl.transport.messages import Message, Refusal
from robot_rl.transport.sockets import End, checked_address
from robot_rl.transport.wire import MalformedMessage, OtherProtocol, decode, encode


class LearnerEnd(End):
    def __init__(self, address: str) -> None:
        super().__init__(zmq.ROUTER)
        self._bind(address, "link.address")

    def send(self, actor: bytes, message: Message) -> None:
        self._send(actor, encode(message))

    def receive(self, timeout_s: float) -> tuple[bytes, Message] | None:
        """The sender and its message. What cannot be read is refused, and gives None."""
        frames = self._receive(timeout_s)
        if frames is None:
            return None
        try:
            return frames[0], decode(frames[-1], Message)
        except MalformedMessage as error:
            self.send(frames[0], Refusal(str(error)))
            return None


class ActorEnd(End):
    def __init__(self, address: str) -> None:
        self.address = checked_address(address, "link.address")
        super().__init__(zmq.DEALER)
        self._socket.connect(self.address)

    def send(self, message: Message) -> None:
        self._send(encode(message))

    def receive(self, timeout_s: float) -> Message | None:
        frames = self._receive(timeout_s)
        try:
            return decode(frames[-1], Message) if frames else None
        except OtherProtocol as error:
            raise InputError(str(error)) from None
        except MalformedMessage:
            raise InputError(f"what answers at {self.address} is not a robot-rl learner.") from None
