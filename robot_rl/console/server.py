"""The console's ASGI app, and the program that serves it."""

import asyncio
import json
import os
import shlex
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from robot_rl.console.gate import MAX_MESSAGE_BYTES, Gate
from robot_rl.console.live import Live
from robot_rl.console.run_routes import RunRoutes
from robot_rl.console.site import Site
from robot_rl.core.errors import RobotRlError
from robot_rl.devices.bindings import key_help
from robot_rl.devices.page_link import PageLink

_STATIC = Path(__file__).with_name("static")
_MAX_CONNECTIONS = 100
_LAST_VIEW_S = 0.15  # Time for the last view to reach the pages.


def serve(site: Site, listener: socket.socket, link: PageLink | None = None) -> None:
    """Serves until Ctrl-C or SIGTERM, or with a `link` to a control loop, until stdin closes."""
    stored = RunRoutes(site, is_live=link is not None) if site.run else None
    routes = [*_page_routes(site, link is not None), *(stored.routes() if stored else [])]
    if link:
        routes.append(WebSocketRoute("/live", Live(site, link).serve_page))
    app = Starlette(routes=routes, exception_handlers={RobotRlError: _explain})
    config = uvicorn.Config(
        Gate(app, site.token),
        log_level="error",  # Its other lines would print the token.
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=1,
        ws="websockets-sansio",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    server = uvicorn.Server(config)
    if link:
        threading.Thread(target=_end_with_parent, args=[server], daemon=True).start()
    try:
        asyncio.run(server.serve([listener]))
    finally:
        if stored:
            stored.close()


def _page_routes(site: Site, is_live: bool) -> list[BaseRoute]:
    index = (_STATIC / "index.html").read_text("utf-8").replace("TOKEN", site.token)
    about = vars(site) | {"token": None, "is_live": is_live, "help": key_help(site.operator)}
    about["run_key"] = shlex.quote(f"run={site.run}")
    return [
        Route("/", lambda request: HTMLResponse(index)),
        Route("/api/about", lambda request: JSONResponse(about)),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]


def _explain(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 409)


def _end_with_parent(server: uvicorn.Server) -> None:
    while os.read(0, 1):
        pass
    time.sleep(_LAST_VIEW_S)
    server.should_exit = True


if __name__ == "__main__":
    os.nice(5)  # The control loop has priority.
    given = json.loads(sys.stdin.readline())
    serve(Site(**given["site"]), socket.socket(fileno=given["listener"]), PageLink(given["link"]))
