"""Request and reply over ZeroMQ, between an actor and the bridge or the ROS simulator."""

import contextlib
import time

import zmq

from robot_rl.core.errors import InputError
from robot_rl.transport.arm_messages import ArmReply, ArmRequest
from robot_rl.transport.messages import HandshakeError
from robot_rl.transport.sockets import ClientEnd, Endpoint
from robot_rl.transport.wire import MalformedMessage, OtherProtocol, decode, encode

ADDRESS_KEY = "rig.bridge.address"
_MAX_BYTES = 2**16
_HEARTBEAT_MS, _FROZEN_MS = 500, 3000


class Server(Endpoint):
    def __init__(self, address: str | None, keys: str | None = None) -> None:
        """Listens at `address`, or on a free local port if there is none."""
        super().__init__(zmq.ROUTER, _MAX_BYTES, flush_ms=100)
        self._socket.router_mandatory = True  # Sending to a client that has gone then fails.
        self._socket.heartbeat_ivl, self._socket.heartbeat_timeout = _HEARTBEAT_MS, _FROZEN_MS
        if address:
            self._bind(address, ADDRESS_KEY, keys)
        else:
            self._require_keys(keys)
            self._socket.bind("tcp://127.0.0.1:*")
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self, timeout_s: float) -> tuple[bytes, ArmRequest] | None:
        """Returns the sender and its request, or None on a timeout or an unreadable message."""
        frames = self._receive(timeout_s)
        if frames is None:
            return None
        self._return_address = frames[:-1]
        try:
            return frames[0], decode(frames[-1], ArmRequest)
        except MalformedMessage as error:
            self.reply(HandshakeError(str(error)))
            return None

    def reply(self, reply: ArmReply) -> None:
        """Answers the request that was received last."""
        with contextlib.suppress(zmq.ZMQError):
            self._send(*self._return_address, encode(reply))

    def is_connected(self, client: bytes) -> bool:
        try:
            self._send(client, b"")
        except zmq.ZMQError:
            return False
        return True


class Client(ClientEnd):
    def __init__(self, address: str, keys: str | None = None) -> None:
        super().__init__(address, ADDRESS_KEY, keys, _MAX_BYTES, flush_ms=0)
        self._asked = 0

    def ask(self, request: ArmRequest, timeout_s: float) -> ArmReply | None:
        """Sends a request and returns its reply, or None on a timeout."""
        self._asked += 1
        number, deadline_s = b"%d" % self._asked, time.monotonic() + timeout_s
        if not self._socket.poll(round(timeout_s * 1e3), zmq.POLLOUT):
            return None
        self._send(number, encode(request))
        while frames := self._receive(max(0.0, deadline_s - time.monotonic())):
            if frames[0] != number:  # A late reply, or the server's connection check.
                continue
            try:
                return decode(frames[-1], ArmReply)
            except OtherProtocol as error:
                raise InputError(str(error)) from None
            except MalformedMessage:
                raise InputError(f"what answers at {self.address} is not robot-rl.") from None
        return None
