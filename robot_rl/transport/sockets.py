"""ZeroMQ sockets, always with keys. Sending never blocks, and receiving has a deadline."""

import contextlib
import ipaddress
import math
import re
import socket

import zmq
from typing_extensions import Self
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils.monitor import recv_monitor_message

from robot_rl.core.errors import InputError
from robot_rl.transport.keys import ClientAuthenticator, client_keys, server_pair
from robot_rl.transport.user_keys import keys_folder

_DEAD_PEER_S = 15  # With no sign of life from its kernel, a connection is dropped and made anew.
_HANDSHAKE_FAILURES: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "it does not know this machine's key. Copy NAME.key to its "
    "folder of keys.",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "it uses no keys, so it is an older robot-rl, or another "
    "program.",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "it hung up. Both ends need keys from the same "
    "`robot-rl keys`. With none given, they must run as one user, with one home folder.",
}


def checked_address(address: str, key: str, keys: str | None = None) -> str:
    """`key` names the setting, and `keys` is the folder that an address beyond loopback needs."""
    parts = re.fullmatch(r"tcp://([\w.-]+|\*):([0-9]{1,5})", address)
    if not parts or not 0 < int(parts[2]) < 65536:
        raise InputError(f"{key} must look like tcp://127.0.0.1:5555, not '{address}'.")
    host = {"localhost": "127.0.0.1", "*": "0.0.0.0"}.get(parts[1], parts[1])
    if not (keys or _is_loopback(host)):
        section = "link" if key.startswith("link") else "rig.bridge"
        raise InputError(
            f"{key} {address} is not on loopback, so it needs keys. Make them with "
            f"`robot-rl keys`, and give {section}.keys=FOLDER at both ends."
        )
    return f"tcp://{host}:{parts[2]}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


class Endpoint:
    def __init__(self, socket_type: int, max_bytes: int, flush_ms: int) -> None:
        self._context, self._flush_ms = zmq.Context(), flush_ms
        self._socket = self._context.socket(socket_type)
        self._socket.maxmsgsize = max_bytes  # A peer that sends more is disconnected.
        self._socket.tcp_maxrt = _DEAD_PEER_S * 1000
        self._socket.tcp_keepalive = 1
        self._socket.tcp_keepalive_idle = self._socket.tcp_keepalive_intvl = _DEAD_PEER_S // 3
        self._authenticator: ThreadAuthenticator | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._authenticator:
            self._socket.close(self._flush_ms)  # First, or it would stand unguarded.
            self._authenticator.stop()
            self._authenticator = None
        self._context.destroy(linger=self._flush_ms)

    def _require_keys(self, keys: str | None) -> None:
        folder = keys_folder(keys)
        self._socket.curve_publickey, self._socket.curve_secretkey = server_pair(folder)
        self._socket.curve_server = True
        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback("*", ClientAuthenticator(folder))

    def _bind(self, address: str, key: str, keys: str | None) -> None:
        try:
            host, _, port = checked_address(address, key, keys)[6:].partition(":")
            self._require_keys(keys)
            self._socket.bind(f"tcp://{socket.gethostbyname(host)}:{port}")
        except (zmq.ZMQError, OSError) as error:
            self.close()
            cause = "the port is busy" if error.errno == zmq.EADDRINUSE else error.strerror
            raise InputError(
                f"cannot listen on {address}: {cause}. "
                f"Stop what uses it, or choose another with {key}=tcp://HOST:PORT."
            ) from None
        except InputError:
            self.close()
            raise

    def _send(self, *frames: bytes) -> bool:
        """False if the queue is full, or there is no connection."""
        with contextlib.suppress(zmq.Again):
            self._socket.send_multipart(frames, zmq.DONTWAIT)
            return True
        return False

    def _receive(self, timeout_s: float) -> list[bytes] | None:
        is_ready = self._socket.poll(math.ceil(timeout_s * 1e3))
        return self._socket.recv_multipart() if is_ready else None


class ClientEnd(Endpoint):
    def __init__(
        self, address: str, key: str, keys: str | None, max_bytes: int, flush_ms: int
    ) -> None:
        self.address = checked_address(address, key, keys)
        curve = client_keys(keys_folder(keys))
        super().__init__(zmq.DEALER, max_bytes, flush_ms)
        own = self._socket
        own.curve_serverkey, own.curve_publickey, own.curve_secretkey = curve
        own.immediate = True  # Nothing is queued for a server that may start later.
        events = sum(_HANDSHAKE_FAILURES) | zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._monitor, self._handshakes = own.get_monitor_socket(events), [0]
        own.connect(self.address)

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
        super().close()

    def turned_away(self) -> str | None:
        """Why the server will not let this client in, if it will not."""
        while self._monitor.poll(0):
            self._handshakes = [self._handshakes[-1], recv_monitor_message(self._monitor)["event"]]
        # One that hangs up once may merely have been killed.
        if self._handshakes[-1] == zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL != self._handshakes[0]:
            return None
        return _HANDSHAKE_FAILURES.get(self._handshakes[-1])

    def _send(self, *frames: bytes) -> bool:
        self.turned_away()  # Unread events would block ZeroMQ's thread in the end.
        return super()._send(*frames)
