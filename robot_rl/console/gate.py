"""Access control. The page moves a robot, so each request needs the token and the right origin."""

import secrets
import time
from urllib.parse import parse_qs

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_MESSAGE_BYTES = 8192
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Allowance:
    """A token bucket: it allows `per_s` events a second, and bursts of two seconds' worth."""

    def __init__(self, per_s: float) -> None:
        self._per_s, self._left, self._at_s = per_s, 2 * per_s, time.monotonic()

    def spend(self) -> bool:
        then_s, self._at_s = self._at_s, time.monotonic()
        self._left = min(2 * self._per_s, self._left + (self._at_s - then_s) * self._per_s)
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Gate:
    """ASGI middleware that looks for the token in the query, or in the first part of the path.

    It is not a cookie, which would also be sent to every other server on this host.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._allowance = Allowance(per_s=100)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        first, _, rest = scope["path"][1:].partition("/")
        in_query = parse_qs(scope["query_string"].decode("latin-1")).get("token", [""])[0]
        if in_path := self._is_token(first):
            scope = {**scope, "path": f"/{rest}"}
        rejection = self._rejection(Headers(scope=scope), in_path or self._is_token(in_query))
        if rejection and scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # Before the handshake, this is a 403.
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = PlainTextResponse(rejection[1], rejection[0]) if rejection else self._app
        await answer(scope, receive, send_with_headers)

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self._token)

    def _rejection(self, headers: Headers, has_token: bool) -> tuple[int, str] | None:
        if not has_token:
            return 401, "Open the address that robot-rl printed, with its token."
        origin, host = headers.get("origin"), headers.get("host")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return 403, "Another site may not use this console."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        if int(headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
            return 413, "That request is too large."
        if not self._allowance.spend():
            return 429, "Too many requests."
        return None
