"""`preview`: shows a task in the simulator, and reports how its scripted operator does."""

import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from robot_rl.commands.rehearsal import Failure, Rehearsal
from robot_rl.core.files import write_atomically
from robot_rl.core.images import compressed
from robot_rl.core.progress import Progress
from robot_rl.data.video import OVERVIEW_PX, trial_frames, write_video
from robot_rl.envs.sim.workspace_view import WorkspaceView, open_viewer
from robot_rl.settings.schema.root import Settings

_STARTS, _FILMED, _LARGE_PX, _TILE_PX = 6, 3, 512, 192


def write_pictures(settings: Settings, folder: Path, count: int) -> dict[str, Any]:
    rehearsal = Rehearsal(settings, has_cameras=True)
    view, columns = WorkspaceView(rehearsal.sim.scene, settings.task), []
    for start in range(_STARTS):
        rehearsal.sim.scene.put_back(rehearsal.env.np_random)
        rehearsal.reset()
        images = [*rehearsal.env.observation.images.values()]
        if start == 0:
            pictures = {"overview": view.read(_LARGE_PX)}
            pictures |= {f"camera_{n}": i for n, i in rehearsal.env.observation.images.items()}
        tiles = [cv2.resize(each, (_TILE_PX, _TILE_PX)) for each in images]
        margins = (2, 2), (2, 2), (0, 0)
        columns.append(np.vstack([np.pad(each, margins) for each in (view.read(_TILE_PX), *tiles)]))
    files = {folder / f"{n}.png": p for n, p in (pictures | {"starts": np.hstack(columns)}).items()}
    for file, pixels in files.items():
        write_atomically(file, compressed(pixels))
    outcomes, video = _film(rehearsal, view, count * rehearsal.has_script)
    if video:
        write_video(folder / "operator.mp4", video, settings.task.control_hz)
    names = [*files, *[folder / "operator.mp4"] * bool(video)]
    return _report(outcomes) | {"files": [*map(str, names)]}


def show_in_viewer(settings: Settings, count: int) -> dict[str, Any]:
    """Runs the scripted operator in real time, and then waits until the window is closed."""
    rehearsal = Rehearsal(settings, has_cameras=False, realtime=True)
    outcomes: list[Failure | None] = []
    rehearsal.reset()
    with open_viewer(rehearsal.sim.scene, settings.task) as viewer:

        def is_closed(steps: int = 0) -> bool:
            viewer.sync()
            return not viewer.is_running()

        while len(outcomes) < count * rehearsal.has_script and not is_closed():
            episode, failure = rehearsal.attempt(is_closed)
            outcomes += [failure] if episode.end != "abort" else []
            rehearsal.reset()
        while not is_closed():
            rehearsal.sim.wait_for_cycle()
            rehearsal.sim.wait_for_sensors()
    return _report(outcomes) | {"files": []}


def _film(
    rehearsal: Rehearsal, view: WorkspaceView, count: int
) -> tuple[list[Failure | None], list[np.ndarray]]:
    """Films the first attempts."""
    outcomes, video = [], []
    with Progress("preview", count) as progress:
        for number in range(1, count + 1):
            overview = [view.read(OVERVIEW_PX)]

            def capture(steps: int) -> bool:
                overview.extend([view.read(OVERVIEW_PX)] if number <= _FILMED else [])  # noqa: B023
                return False

            episode, failure = rehearsal.attempt(capture)
            if number <= _FILMED:  # The caption would call the operator's steps assistance.
                own = dataclasses.replace(episode, sources=np.full(episode.steps, "policy"))
                video += trial_frames(number, own, overview)
            outcomes.append(failure)
            rehearsal.reset()
            progress.update(number)
    return outcomes, video


def _report(outcomes: list[Failure | None]) -> dict[str, Any]:
    details = defaultdict(list)
    for failure in filter(None, outcomes):
        details[failure.cause].append(failure.detail)
    failures = [{"cause": c, "count": len(d), "example": d[0]} for c, d in details.items()]
    return {"episodes": len(outcomes), "successes": outcomes.count(None), "failures": failures}
