"""The routes behind Progress and Review. Those that read files run in threads."""

import contextlib
import functools
import json
import threading
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from robot_rl.console import review
from robot_rl.console.progress import progress
from robot_rl.console.retraining import Retraining
from robot_rl.console.site import Site
from robot_rl.core.errors import InputError
from robot_rl.data.episode_file import decode_episode
from robot_rl.data.index import EpisodeIndex, IndexedEpisode
from robot_rl.data.labels import update_review
from robot_rl.data.metrics import logged_values
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import packed

_decoded = functools.lru_cache(maxsize=4)(decode_episode)
_thumbnail = functools.lru_cache(maxsize=64)(lambda path, at: review.picture(_decoded(path), at))


class RunRoutes:
    def __init__(self, site: Site, is_live: bool) -> None:
        self._site, self._run = site, RunDirectory(Path(str(site.run)))
        self._is_training = is_live and site.command in ("train", "actor")
        self._index, self._retraining = EpisodeIndex(self._run), Retraining(self._run)
        self._reviewing, self._indexing = threading.Lock(), threading.Lock()
        self._known: dict[str, IndexedEpisode] = {}  # By id, as of the last listing.

    def routes(self) -> list[Route]:
        return [
            Route("/api/progress", self._progress),
            Route("/api/episodes", self._episodes),
            Route("/api/episodes/{id}", self._episode),
            Route("/api/episodes/{id}/frames/{frame:int}", self._frame),
            Route("/api/episodes/{id}/review", self._review, methods=["POST"]),
            Route("/api/classifier", self._classifier, methods=["GET", "POST"]),
        ]

    def close(self) -> None:
        self._retraining.close()

    def _progress(self, request: Request) -> Response:
        values = logged_values(self._run.learner_log_file)
        site = self._site
        curves = progress(
            self._entries(), values, site.control_hz, self._is_training, site.max_return
        )
        evaluations = []
        for path in sorted(self._run.eval_dir.glob("*/result.json")):
            if result := _read(path):
                assisted = sum(bool(trial.get("human_steps")) for trial in result.pop("trials", []))
                evaluations.append(result | {"name": path.parent.name, "assisted": assisted})
        return _json(curves | {"evaluations": evaluations})

    def _episodes(self, request: Request) -> Response:
        rows = [review.row(entry) for entry in self._entries()]
        return _json({"episodes": rows, "damage": [*map(str, self._index.damage.values())]})

    def _episode(self, request: Request) -> Response:
        self._entries()
        entry = self._entry(request)
        episode = _decoded(entry.path)
        details = review.details(entry, episode, self._index.store)
        pictures = {str(at): review.picture(episode, at) for at in range(episode.steps + 1)}
        return Response(packed(details, pictures), media_type="application/octet-stream")

    def _frame(self, request: Request) -> Response:
        entry, frame = self._entry(request), request.path_params["frame"]
        if frame > entry.recorded.steps:
            raise HTTPException(404, "There is no such frame.")
        return Response(_thumbnail(entry.path, frame), media_type="image/jpeg")

    async def _review(self, request: Request) -> Response:
        return await run_in_threadpool(self._write_review, request, await request.body())

    def _write_review(self, request: Request, body: bytes) -> Response:
        episode = self._entry(request).recorded
        try:
            if not isinstance(changes := json.loads(body), dict):
                raise ValueError("a review is a JSON object")
            if type(frame := changes.get("success_frame")) is int and frame > episode.steps:
                raise ValueError(f"the last frame is {episode.steps}")
            with self._reviewing:
                update_review(self._run, episode.id, changes)
        except (ValueError, RecursionError) as error:
            return _json({"error": f"Not saved: {error}."}, 400)
        except OSError as error:
            raise InputError(
                f"cannot write to {self._run.reviews_dir}: {error.strerror}."
            ) from None
        return _json({})

    async def _classifier(self, request: Request) -> Response:
        if request.method == "POST":
            self._retraining.start()
        return _json(self._retraining.status | {"report": _read(self._run.classifier_report_file)})

    def _entries(self) -> list[IndexedEpisode]:
        """Brings the index up to date. A file that cannot be read hides no other episode."""
        with self._indexing:
            self._index.read_labels()
            self._index.read_episodes(skip=InputError)
            entries = self._index.episodes()
        self._known = {entry.recorded.id: entry for entry in entries}
        return entries

    def _entry(self, request: Request) -> IndexedEpisode:
        if (episode_id := request.path_params["id"]) not in self._known:
            self._entries()
        if episode_id not in self._known:
            raise HTTPException(404, "There is no such episode.")
        return self._known[episode_id]


def _json(content: object, status: int = 200) -> Response:
    """A JSON response in ASCII, so that text with invalid Unicode cannot break a whole list."""
    return Response(json.dumps(content), status, media_type=JSONResponse.media_type)


def _read(path: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return None
