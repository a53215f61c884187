"""An HTTP call with one deadline for all of it. It follows no proxy and no redirect."""

import contextlib
import http.client
import json
import socket
import threading
from urllib.parse import urlsplit

from robot_rl.core.errors import RobotRlError

_MAX_BYTES = 100_000


class ErrorStatus(RobotRlError):
    """The server answered with an error status."""


def post(url: str, route: str, body: dict | None, timeout_s: float) -> bytes:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout_s)
    said, is_late = f"{url.rstrip('/')}/{route}", threading.Event()
    try:
        connection.connect()
        # A socket's own time-out starts anew with each byte.
        deadline = threading.Timer(timeout_s, _cut, (connection.sock, is_late))
        deadline.start()
        try:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", f"/{route}", json.dumps(body or {}).encode(), headers)
            reply = connection.getresponse()
            content = reply.read(_MAX_BYTES)
        finally:
            deadline.cancel()
        if is_late.is_set():
            raise TimeoutError
    except (OSError, http.client.HTTPException) as error:
        if is_late.is_set() or isinstance(error, TimeoutError):
            raise RobotRlError(f"{said} did not answer in {timeout_s:g} s") from None
        raise RobotRlError(f"{said} failed ({getattr(error, 'strerror', 0) or error})") from None
    finally:
        connection.close()
    if reply.status != http.HTTPStatus.OK:
        raise ErrorStatus(f"{said} answered {reply.status} {reply.reason}")
    return content


def _cut(connected: socket.socket, is_late: threading.Event) -> None:
    is_late.set()
    with contextlib.suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
