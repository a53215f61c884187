"""Each page's WebSocket: it sends live views as fast as the page takes them, and reads input."""

import asyncio
import contextlib
import time

from starlette.websockets import WebSocket, WebSocketDisconnect

from robot_rl.console.control import ControlOwner
from robot_rl.console.gate import Allowance
from robot_rl.console.messages import parse
from robot_rl.console.site import Site
from robot_rl.devices.page_link import PageLink

_POLL_S = 0.025
_MAX_UNSEEN = 4  # A slow page skips views, since queued ones would be out of date.
_MAX_MESSAGES_PER_S = 200
_REFUSED = 1008
_SHUT_S = 1.0  # How long new sockets wait after a flood of messages.


class _Page:
    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.sent = self.seen = 0


class Live:
    def __init__(self, site: Site, link: PageLink) -> None:
        self._link, self._control = link, ControlOwner(site, link)
        self._opens_at_s = 0.0

    async def serve_page(self, socket: WebSocket) -> None:
        await asyncio.sleep(self._opens_at_s - time.monotonic())
        await socket.accept()
        page = _Page(socket)
        showing = asyncio.create_task(self._show(page))
        try:
            reason = await self._listen(page)
        finally:
            self._control.leave(page)
            showing.cancel()
        if reason:
            with contextlib.suppress(WebSocketDisconnect, RuntimeError):
                await socket.close(_REFUSED, reason)

    async def _listen(self, page: _Page) -> str | None:
        """Reads messages until the page leaves. Returns the reason if it must be disconnected."""
        allowance = Allowance(_MAX_MESSAGES_PER_S)
        while (received := await page.socket.receive())["type"] == "websocket.receive":
            if not allowance.spend():
                self._opens_at_s = time.monotonic() + _SHUT_S
                return "too many messages"
            if (message := parse(received.get("text"))) is None:
                return "a malformed message"
            page.seen = message.get("seen", page.seen)
            if refusal := self._control.hear(page, message):
                await page.socket.send_json({"has_control": False, "refusal": refusal})
        return None

    async def _show(self, page: _Page) -> None:
        shown, had_control = 0, None
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while True:
                if (has_control := self._control.holder is page) != had_control:
                    had_control = has_control
                    await page.socket.send_json({"has_control": has_control})
                number = self._link.views.newest_number()
                is_due = number != shown and page.sent - page.seen < _MAX_UNSEEN
                if is_due and (view := self._link.views.newest()):
                    shown, page.sent = number, page.sent + 1
                    await page.socket.send_bytes(view)
                await asyncio.sleep(_POLL_S)
