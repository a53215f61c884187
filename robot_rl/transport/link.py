"""The two ends of the ZeroMQ link. Sending never blocks, and receiving has a deadline."""

import contextlib
import ipaddress
import re
from typing import Self

import zmq

from robot_rl.core.errors import InputError
from robot_rl.transport.messages import (
    MalformedMessage,
    Message,
    OtherProtocol,
    Refusal,
    decode,
    encode,
)

_MAX_MESSAGE_BYTES = 2**30
_FLUSH_MS = 1000


def checked_address(address: str) -> str:
    """Refuses all but loopback, because the link has neither encryption nor keys."""
    parts = re.fullmatch(r"tcp://([^/]+):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[2]) < 65536:
        raise InputError(f"link.address must look like tcp://127.0.0.1:5555, not '{address}'.")
    host, port = parts[1].replace("localhost", "127.0.0.1"), parts[2]
    with contextlib.suppress(ValueError):
        if ipaddress.IPv4Address(host).is_loopback:
            return f"tcp://{host}:{port}"
    raise InputError(
        f"link.address {address} is not on loopback, and the link is not encrypted. To reach "
        f"another machine, use tcp://127.0.0.1:{port} at both ends, and on the actor's machine "
        f"run: ssh -N -L {port}:127.0.0.1:{port} LEARNER_HOST"
    )


class _End:
    def __init__(self, socket_type: int) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(socket_type)
        self._socket.maxmsgsize = _MAX_MESSAGE_BYTES

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._context.destroy(linger=_FLUSH_MS)

    def _send(self, *frames: bytes) -> None:
        with contextlib.suppress(zmq.Again):  # A full queue. What matters is asked for again.
            self._socket.send_multipart(frames, zmq.DONTWAIT)

    def _receive(self, timeout_s: float) -> list[bytes] | None:
        return self._socket.recv_multipart() if self._socket.poll(round(timeout_s * 1e3)) else None


class LearnerEnd(_End):
    def __init__(self, address: str) -> None:
        address = checked_address(address)
        super().__init__(zmq.ROUTER)
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            self._context.destroy(linger=0)
            cause = "the port is busy" if error.errno == zmq.EADDRINUSE else error.strerror
            raise InputError(
                f"cannot listen on {address}: {cause}. "
                "Stop what uses it, or choose another with link.address=tcp://127.0.0.1:PORT."
            ) from None

    def send(self, actor: bytes, message: Message) -> None:
        self._send(actor, encode(message))

    def receive(self, timeout_s: float) -> tuple[bytes, Message] | None:
        """The sender and its message. What cannot be read is refused, and gives None."""
        frames = self._receive(timeout_s)
        if frames is None:
            return None
        try:
            return frames[0], decode(frames[-1])
        except MalformedMessage as error:
            self.send(frames[0], Refusal(str(error)))
            return None


class ActorEnd(_End):
    def __init__(self, address: str) -> None:
        self.address = checked_address(address)
        super().__init__(zmq.DEALER)
        self._socket.connect(self.address)

    def send(self, message: Message) -> None:
        self._send(encode(message))

    def receive(self, timeout_s: float) -> Message | None:
        frames = self._receive(timeout_s)
        try:
            return decode(frames[-1]) if frames else None
        except OtherProtocol as error:
            raise InputError(str(error)) from None
        except MalformedMessage:
            raise InputError(f"what answers at {self.address} is not a robot-rl learner.") from None
