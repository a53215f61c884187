"""The console's ASGI app, and the program that serves it."""

import asyncio
import contextlib
import dataclasses
import json
import os
import shlex
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from robot_rl.console.compare import comparison
from robot_rl.console.gate import MAX_MESSAGE_BYTES, Gate
from robot_rl.console.inspector import Inspector
from robot_rl.console.live import Live
from robot_rl.console.run_routes import RunRoutes, as_json
from robot_rl.console.site import Site, new_site, stored_settings
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.bindings import key_help
from robot_rl.devices.page_link import PageLink
from robot_rl.settings.trees import as_tree

_STATIC = Path(__file__).with_name("static")
_MAX_CONNECTIONS = 100
_LAST_VIEW_S = 0.15  # Time for the last view to reach the pages.


def serve(
    site: Site, listener: socket.socket, link: PageLink | None = None, runs: Sequence[Path] = ()
) -> None:
    """Serves until Ctrl-C or SIGTERM, or with a `link` to a control loop, until stdin closes.

    Given `runs`, it compares them, and serves each under runs/N/.
    """
    with contextlib.ExitStack() as stack:
        inspector = stack.enter_context(contextlib.closing(Inspector()))

        def opened(own: Site) -> RunRoutes:
            routes = RunRoutes(own, inspector, is_live=link is not None)
            return stack.enter_context(contextlib.closing(routes))

        routes = _page_routes(site, is_live=link is not None, compares=bool(runs))
        routes += opened(site).routes() if site.run else []
        routes += _comparing_routes(site, runs, opened) if runs else []
        routes += [WebSocketRoute("/live", Live(site, link).serve_page)] if link else []
        _run(routes, site, listener, ends_with_parent=link is not None)


def _run(
    routes: list[BaseRoute], site: Site, listener: socket.socket, ends_with_parent: bool
) -> None:
    app = Starlette(routes=routes, exception_handlers={RobotRlError: _explain})
    config = uvicorn.Config(
        Gate(app, site.token),
        log_level="error",  # Its other lines would print the token.
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=1 if ends_with_parent else 30,  # A video may be under way.
        ws="websockets-sansio",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    server = uvicorn.Server(config)
    if ends_with_parent:
        threading.Thread(target=_end_with_parent, args=[server], daemon=True).start()
    asyncio.run(server.serve([listener]))


def _comparing_routes(
    site: Site, paths: Sequence[Path], opened: Callable[[Site], RunRoutes]
) -> list[BaseRoute]:
    runs, trees, left_out = list[RunRoutes](), [], []
    routes: list[BaseRoute] = []
    for path in paths:
        try:
            settings = stored_settings(run := RunDirectory(path))
        except InputError as error:
            left_out.append(str(error))
            continue
        own = dataclasses.replace(new_site("console", run, settings), token=site.token)
        folder = f"/runs/{len(runs)}"
        runs.append(opened(own))
        trees.append(as_tree(settings))
        pages = _page_routes(own, folder=folder, is_compared=True)
        routes.append(Mount(folder, routes=[*pages, *runs[-1].routes()]))

    def compare(request: Request) -> Response:
        return as_json(comparison(runs, trees) | {"left_out": left_out})

    return [Route("/api/compare", compare), *routes]


def _page_routes(site: Site, folder: str = "", **facts: bool) -> list[BaseRoute]:
    index = (_STATIC / "index.html").read_text("utf-8").replace("TOKEN", site.token + folder)
    about = vars(site) | facts | {"token": None, "help": key_help(site.operator)}
    about["run_key"] = shlex.quote(f"run={site.run}")
    return [
        Route("/", lambda request: HTMLResponse(index)),
        Route("/api/about", lambda request: as_json(about)),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]


def _explain(request: Request, error: Exception) -> Response:
    return as_json({"error": str(error)}, 409)


def _end_with_parent(server: uvicorn.Server) -> None:
    while os.read(0, 1):
        pass
    time.sleep(_LAST_VIEW_S)
    server.should_exit = True


if __name__ == "__main__":
    os.nice(5)  # The control loop has priority.
    given = json.loads(sys.stdin.readline())
    serve(Site(**given["site"]), socket.socket(fileno=given["listener"]), PageLink(given["link"]))
