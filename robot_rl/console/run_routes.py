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
from robot_rl.console.episode_folder import EpisodeFolder
from robot_rl.console.inspector import Inspector
from robot_rl.console.progress import evaluation_row, progress
from robot_rl.console.retraining import Retraining
from robot_rl.console.site import Site
from robot_rl.core.errors import InputError
from robot_rl.data.episode_file import decode_episode, origin_of
from robot_rl.data.evaluations import EvaluationDirectory, evaluations
from robot_rl.data.imports import Import, imports, undo_import
from robot_rl.data.index import IndexedEpisode
from robot_rl.data.labels import update_review
from robot_rl.data.metrics import logged_values
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import packed
from robot_rl.settings.trees import value_at

_decoded = functools.lru_cache(maxsize=4)(decode_episode)
_thumbnail = functools.lru_cache(maxsize=64)(lambda path, at: review.picture(_decoded(path), at))


class RunRoutes:
    """With `?eval=NNN`, the routes of episodes serve that evaluation's trials."""

    def __init__(self, site: Site, inspector: Inspector, is_live: bool) -> None:
        self.site, self._run, self._inspector = site, RunDirectory(Path(str(site.run))), inspector
        self._is_training = is_live and site.command in ("train", "actor")
        self._own, self._retraining = EpisodeFolder(self._run), Retraining(self._run)
        self._trials: dict[str, EpisodeFolder] = {}
        self._reviewing = threading.Lock()
        threading.Thread(target=self._own.refresh, daemon=True).start()  # While the page loads.

    def routes(self) -> list[Route]:
        return [
            Route("/api/progress", lambda request: as_json(self.progress())),
            Route("/api/episodes", self._episodes),
            Route("/api/episodes/{id}", self._episode),
            Route("/api/episodes/{id}/frames/{frame:int}", self._frame),
            Route("/api/episodes/{id}/inspection", self._inspection),
            Route("/api/episodes/{id}/review", self._review, methods=["POST"]),
            Route("/api/episodes/{id}/undo_import", self._undo_import, methods=["POST"]),
            Route("/api/classifier", self._classifier, methods=["GET", "POST"]),
        ]

    def close(self) -> None:
        self._retraining.close()

    def progress(self) -> dict[str, Any]:
        site, values = self.site, logged_values(self._run.learner_log_file)
        entries = self._own.refresh()
        curves = progress(entries, values, site.control_hz, self._is_training, site.max_return)
        results, damage = self._evaluations()
        damage += [*self._own.damaged_episodes().values(), *map(str, self._own.index.label_damage)]
        only_imported = bool(entries) and all(entry.recorded.is_imported for entry in entries)
        return curves | {"evaluations": results, "damage": damage, "only_imported": only_imported}

    def _evaluations(self) -> tuple[list[dict[str, Any]], list[str]]:
        rows, damage, scene = [], [], value_at(self._run.stored_tree(), "task.scene")
        for evaluation in evaluations(self._run).values():
            try:
                rows.append(evaluation_row(evaluation, scene))
            except InputError as error:
                damage.append(str(error))
        return rows, damage

    def _episodes(self, request: Request) -> Response:
        folder = self._folder(request)
        rows = [review.row(entry) for entry in folder.refresh()]
        damaged = folder.damaged_episodes()
        rows += filter(None, (review.damaged_row(*each, folder) for each in damaged.items()))
        results, damage = self._evaluations()
        return as_json(
            {
                "episodes": rows,
                "damage": [*damaged.values(), *map(str, folder.index.label_damage), *damage],
                "evaluations": [result for result in results if result["has_trials"]],
                "imports": [each._asdict() for each in self._imports()],
            }
        )

    def _episode(self, request: Request) -> Response:
        (folder := self._folder(request)).refresh()
        entry, directory = self._entry(request), folder.directory
        episode = _decoded(entry.path)
        details = review.details(entry, episode, folder.index.store)
        overview = []
        if isinstance(directory, EvaluationDirectory):
            overview = directory.load_overview(episode.id)
        frames = range(episode.steps + 1)
        pictures = {str(at): review.picture(episode, at, overview[at : at + 1]) for at in frames}
        details["has_overview"] = bool(overview)
        return Response(packed(details, pictures), media_type="application/octet-stream")

    def _frame(self, request: Request) -> Response:
        entry, frame = self._entry(request), request.path_params["frame"]
        if frame > entry.recorded.steps:
            raise HTTPException(404, "There is no such frame.")
        return Response(_thumbnail(entry.path, frame), media_type="image/jpeg")

    def _inspection(self, request: Request) -> Response:
        return as_json(self._inspector.ask(self._run.path, self._entry(request).path))

    async def _review(self, request: Request) -> Response:
        return await run_in_threadpool(self._write_review, request, await request.body())

    def _write_review(self, request: Request, body: bytes) -> Response:
        folder, episode_id = self._folder(request), request.path_params["id"]
        is_damaged = any(review.id_of(file) == episode_id for file in folder.damaged_episodes())
        steps = 0 if is_damaged else self._entry(request).recorded.steps
        try:
            if not isinstance(changes := json.loads(body), dict):
                raise ValueError("a review is a JSON object")
            if type(frame := changes.get("success_frame")) is int and frame > steps:
                raise ValueError(f"the last frame is {steps}")
            with self._reviewing:
                if isinstance(folder.directory, EvaluationDirectory):
                    folder.directory.overrule(episode_id, changes)
                else:
                    update_review(self._run, episode_id, changes)
        except (ValueError, RecursionError) as error:
            return as_json({"error": f"Not saved: {error}."}, 400)
        except OSError as error:
            raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
        return as_json({})

    def _undo_import(self, request: Request) -> Response:
        """Of the import that brought this episode."""
        self._own.refresh()
        for each in self._imports():
            if request.path_params["id"] in each.episodes:
                try:
                    return as_json({"folder": str(undo_import(self._run, each.episodes))})
                except OSError as error:
                    raise InputError(f"cannot move {error.filename}: {error.strerror}.") from None
        raise HTTPException(404, "There is no such import.")

    async def _classifier(self, request: Request) -> Response:
        if request.method == "POST":
            self._retraining.start()
        report = None
        with contextlib.suppress(OSError, ValueError, TypeError):
            report = dict(json.loads(self._run.classifier_report_file.read_bytes()))
        return as_json(self._retraining.status | {"report": report})

    def _imports(self) -> list[Import]:
        known = self._own.known
        imported = [name for name, entry in known.items() if entry.recorded.is_imported]
        return imports(self._run, imported, lambda name: _source(known[name].path))

    def _folder(self, request: Request) -> EpisodeFolder:
        if (name := request.query_params.get("eval")) is None:
            return self._own
        if name not in self._trials:
            if name not in (stored := evaluations(self._run)):
                raise HTTPException(404, "There is no such evaluation.")
            self._trials[name] = EpisodeFolder(stored[name], first_number=1)
        return self._trials[name]

    def _entry(self, request: Request) -> IndexedEpisode:
        folder = self._folder(request)
        if (episode_id := request.path_params["id"]) not in folder.known:
            folder.refresh()
        if episode_id not in folder.known:
            raise HTTPException(404, "There is no such episode.")
        return folder.known[episode_id]


def as_json(content: object, status: int = 200) -> Response:
    """A JSON response in ASCII, so that text with invalid Unicode cannot break a whole list."""
    return Response(json.dumps(content), status, media_type=JSONResponse.media_type)


def _source(file: Path) -> str:
    return origin.source if (origin := origin_of(file)) else "a damaged file"
