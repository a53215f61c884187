"""Each page's socket: views go out as fast as it takes them, and its inputs come in."""

import asyncio
import contextlib
import time

from starlette.websockets import WebSocket, WebSocketDisconnect

from robot_rl.console.control import Seat
from robot_rl.console.gate import Allowance
from robot_rl.console.messages import parse
from robot_rl.console.site import Site
from robot_rl.devices.page_link import PageLink

_POLL_S = 0.025
_MAX_UNSEEN = 4  # A slow page skips views. Queued ones would show it the past.
_MAX_MESSAGES_PER_S = 200
_REFUSED = 1008
_SHUT_S = 1.0  # After a flood, which would otherwise go on through new sockets.


class _Page:
    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.sent = self.seen = 0


class Live:
    def __init__(self, site: Site, link: PageLink) -> None:
        self._link, self._seat = link, Seat(site, link)
        self._opens_at_s = 0.0

    async def attend(self, socket: WebSocket) -> None:
        await asyncio.sleep(self._opens_at_s - time.monotonic())
        await socket.accept()
        page = _Page(socket)
        showing = asyncio.create_task(self._show(page))
        try:
            refusal = await self._listen(page)
        finally:
            self._seat.leave(page)
            showing.cancel()
        if refusal:
            with contextlib.suppress(WebSocketDisconnect, RuntimeError):
                await socket.close(_REFUSED, refusal)

    async def _listen(self, page: _Page) -> str | None:
        """Until the page leaves, or does what it is refused for."""
        allowance = Allowance(_MAX_MESSAGES_PER_S)
        while (received := await page.socket.receive())["type"] == "websocket.receive":
            if not allowance.spend():
                self._opens_at_s = time.monotonic() + _SHUT_S
                return "too many messages"
            if (message := parse(received.get("text"))) is None:
                return "a malformed message"
            page.seen = message.get("seen", page.seen)
            self._seat.hear(page, message)
        return None

    async def _show(self, page: _Page) -> None:
        shown, had_control = 0, None
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while True:
                if (has_control := self._seat.holder is page) != had_control:
                    had_control = has_control
                    await page.socket.send_json({"has_control": has_control})
                number = self._link.views.newest_number()
                is_due = number != shown and page.sent - page.seen < _MAX_UNSEEN
                if is_due and (view := self._link.views.newest()):
                    shown, page.sent = number, page.sent + 1
                    await page.socket.send_bytes(view)
                await asyncio.sleep(_POLL_S)
