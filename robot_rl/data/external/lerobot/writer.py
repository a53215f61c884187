"""Writes episodes as a LeRobot v3.0 data set, with lossless images, one in memory at a time."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_json
from robot_rl.data.external import columns as column

_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_FILE_MB, _FILES_PER_CHUNK = 100, 1000
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_PIXELS = 2000  # Of each episode and camera, for the statistics.
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# LeRobot reads the tasks with pandas, and wants their text as the index.
_PANDAS = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": name,
            "field_name": name,
            "pandas_type": kind,
            "numpy_type": dtype,
            "metadata": None,
        }
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


class LeRobotWriter:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._features: dict[str, dict[str, Any]] = {}
        self._samples: dict[str, list[np.ndarray]] = defaultdict(list)
        self._listed: list[dict[str, Any]] = []
        self._tasks: dict[str, int] = {}
        self._writer: pq.ParquetWriter | None = None
        self._files = self._file_bytes = self.steps = 0

    @property
    def episodes(self) -> int:
        return len(self._listed)

    def add(self, episode: Episode, shows_success: np.ndarray) -> None:
        """Appends an episode without its last frame, for which the format has no place."""
        task = episode.task + " (backward)" * (episode.direction == "backward")
        rows = self._rows(episode, shows_success, self._tasks.setdefault(task, len(self._tasks)))
        images = {column.CAMERAS + n.replace("/", "."): f[:-1] for n, f in episode.images.items()}
        self._require_alike(episode, _features(episode, rows, images))
        arrays = {key: _arrow(values) for key, values in rows.items()}
        arrays |= {key: pa.array(map(_as_png, frames), _IMAGE) for key, frames in images.items()}
        chunk, file = self._write(pa.table(arrays))
        samples = rows | {key: _some_pixels(frames) for key, frames in images.items()}
        for key, values in samples.items():
            self._samples[key].append(values)
        self._listed.append(
            {
                "episode_index": self.episodes,
                "tasks": [task],
                "length": episode.steps,
                "data/chunk_index": chunk,
                "data/file_index": file,
                "dataset_from_index": self.steps,
                "dataset_to_index": self.steps + episode.steps,
                **{
                    f"stats/{key}/{name}": value
                    for key, values in samples.items()
                    for name, value in _statistics(values, episode.steps).items()
                },
                "meta/episodes/chunk_index": 0,
                "meta/episodes/file_index": 0,
            }
        )
        self.steps += episode.steps

    def finish(self) -> None:
        assert self._writer
        self._writer.close()
        meta = self._root / "meta"
        (folder := meta / "episodes" / "chunk-000").mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(self._listed), folder / "file-000.parquet")
        tasks = {"task_index": list(self._tasks.values()), "task": list(self._tasks)}
        table = pa.table(tasks, metadata={"pandas": json.dumps(_PANDAS)})
        pq.write_table(table, meta / "tasks.parquet")
        samples = {key: np.concatenate(parts) for key, parts in self._samples.items()}
        write_json(meta / "stats.json", {k: _statistics(v, self.steps) for k, v in samples.items()})
        fps = round(1 / self._period_s, 6)
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "fps": int(fps) if fps.is_integer() else fps,
            "total_episodes": self.episodes,
            "total_frames": self.steps,
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_PER_CHUNK,
            "data_files_size_in_mb": _FILE_MB,
            "video_files_size_in_mb": 2 * _FILE_MB,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": _DATA_PATH,
            "video_path": None,
            "features": self._features,
        }
        write_json(meta / "info.json", info)

    def _rows(self, episode: Episode, shows_success: np.ndarray, task: int) -> dict[str, Any]:
        step = np.arange(episode.steps)
        is_last = step == episode.steps - 1
        numbers = {
            column.STATE: np.hstack([np.empty((len(step) + 1, 0)), *episode.state.values()])[:-1],
            column.TOOL_POSES: episode.tool_poses[:-1],
            column.ACTION: episode.actions,
            column.REWARD: episode.rewards,
            "timestamp": step * episode.period_s,
        }
        rows = {key: values.astype("f4") for key, values in numbers.items() if values.size} | {
            column.DONE: is_last,
            column.SUCCESS: is_last & (episode.end == "success"),
            column.TRUNCATED: is_last & (not episode.is_terminal),
            column.BY_OPERATOR: episode.by_operator,
            column.SHOWS_SUCCESS: shows_success[:-1],
            column.IS_BACKWARD: np.full(len(step), episode.direction == "backward"),
            "frame_index": step,
            "episode_index": np.full(len(step), self.episodes),
            "index": self.steps + step,
            "task_index": np.full(len(step), task),
        }
        return {key: values.reshape(len(step), -1) for key, values in rows.items()}

    def _require_alike(self, episode: Episode, features: dict[str, dict[str, Any]]) -> None:
        if not self._features:
            self._features, self._period_s = features, episode.period_s
        odd = [k for k in features | self._features if features.get(k) != self._features.get(k)]
        if odd or episode.period_s != self._period_s:
            raise InputError(
                f"episode {episode.id} differs from the first in {odd[0] if odd else 'its rate'}, "
                "so they cannot share a data set. Import each source into a run of its own."
            )

    def _write(self, table: pa.Table) -> tuple[int, int]:
        if self._writer is None or self._file_bytes > _FILE_MB * 2**20:
            if self._writer:
                self._writer.close()
            chunk, file = divmod(self._files, _FILES_PER_CHUNK)
            path = self._root / _DATA_PATH.format(chunk_index=chunk, file_index=file)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = pq.ParquetWriter(path, table.schema)
            self._files, self._file_bytes = self._files + 1, 0
        self._writer.write_table(table)
        self._file_bytes += table.nbytes
        return divmod(self._files - 1, _FILES_PER_CHUNK)


def _features(episode: Episode, rows: dict, images: dict) -> dict[str, dict[str, Any]]:
    known = episode.origin.names if episode.origin else {}
    state_names = [
        known[field][index] if field in known else f"{field}.{index}"
        for field, values in episode.state.items()
        for index in range(values.shape[1])
    ]
    names = {column.STATE: state_names, column.ACTION: known.get("action")}
    return {
        key: {"dtype": str(values.dtype), "shape": values.shape[1:], "names": names.get(key)}
        for key, values in rows.items()
    } | {
        key: {"dtype": "image", "shape": frames.shape[1:], "names": ["height", "width", "channels"]}
        for key, frames in images.items()
    }


def _arrow(values: np.ndarray) -> pa.Array:
    """Converts rows to an Arrow column. LeRobot stores a single number without a list."""
    flat, size = pa.array(values.ravel()), values.shape[1]
    return flat if size == 1 else pa.FixedSizeListArray.from_arrays(flat, size)


def _as_png(pixels: np.ndarray) -> dict[str, bytes]:
    return {"bytes": cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()}


def _some_pixels(frames: np.ndarray) -> np.ndarray:
    pixels = frames.reshape(-1, 3, 1, 1)
    return pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLED_PIXELS)] / 255


def _statistics(values: np.ndarray, count: int) -> dict[str, list]:
    values = values.astype(float)
    found = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= dict(zip(_QUANTILES, np.quantile(values, [*_QUANTILES.values()], axis=0), strict=True))
    return {name: value.tolist() for name, value in found.items()} | {"count": [count]}
