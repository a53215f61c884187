"""ZeroMQ sockets on loopback. Sending never blocks, and receiving has a deadline."""

import contextlib
import ipaddress
import math
import re
from typing import Self

import zmq

from robot_rl.core.errors import InputError


def checked_address(address: str, key: str) -> str:
    """Refuses all but loopback, because the links have neither encryption nor keys."""
    parts = re.fullmatch(r"tcp://([^/]+):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[2]) < 65536:
        raise InputError(f"{key} must look like tcp://127.0.0.1:5555, not '{address}'.")
    host, port = parts[1].replace("localhost", "127.0.0.1"), parts[2]
    with contextlib.suppress(ValueError):
        if ipaddress.IPv4Address(host).is_loopback:
            return f"tcp://{host}:{port}"
    raise InputError(
        f"{key} {address} is not on loopback, and the link is not encrypted. To reach "
        f"another machine, use tcp://127.0.0.1:{port} at both ends, and on the actor's machine "
        f"run: ssh -N -L {port}:127.0.0.1:{port} OTHER_HOST"
    )


class End:
    def __init__(self, socket_type: int, max_bytes: int = 2**30, flush_ms: int = 1000) -> None:
        self._context, self._flush_ms = zmq.Context(), flush_ms
        self._socket = self._context.socket(socket_type)
        self._socket.maxmsgsize = max_bytes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._context.destroy(linger=self._flush_ms)

    def _bind(self, address: str, key: str) -> None:
        try:
            self._socket.bind(checked_address(address, key))
        except zmq.ZMQError as error:
            self.close()
            cause = "the port is busy" if error.errno == zmq.EADDRINUSE else error.strerror
            raise InputError(
                f"cannot listen on {address}: {cause}. "
                f"Stop what uses it, or choose another with {key}=tcp://127.0.0.1:PORT."
            ) from None

    def _send(self, *frames: bytes) -> None:
        with contextlib.suppress(zmq.Again):  # A full queue. What matters is asked for again.
            self._socket.send_multipart(frames, zmq.DONTWAIT)

    def _receive(self, timeout_s: float) -> list[bytes] | None:
        return (
            self._socket.recv_multipart() if self._socket.poll(math.ceil(timeout_s * 1e3)) else None
        )
