"""Rows of a parquet file and frames of a video, each read once from front to back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_rl.data.foreign.lerobot_metadata import Clip, naming

_BATCH_ROWS, _BUFFER_BYTES = 64, 2**20
_SEEK_BEYOND_S = 2.0


class Rows:
    def __init__(self, columns: list[str]) -> None:
        self._columns = columns
        self._file: Path | None = None
        self._batch: pa.RecordBatch | None = None

    def of_episode(self, file: Path, number: int, length: int) -> Iterator[pa.RecordBatch]:
        """A few at a time. It goes back to the file's start only if episodes are out of order."""
        left, has_restarted = length, False
        if file != self._file:
            self._open(file)
            has_restarted = True
        while left:
            if not self._batch:
                with naming(file):
                    self._batch = next(self._batches, None)
            if self._batch is None and (has_restarted or left < length):
                raise ValueError(
                    f"episode {number} should have {length} rows, and {file.name} has "
                    f"{length - left}"
                )
            if self._batch is None:
                self._open(file)
                has_restarted = True
                continue
            own = np.flatnonzero(np.ravel(self._batch["episode_index"].to_pylist()) == number)
            if len(own) > left:
                raise ValueError(f"episode {number} has more rows than the {length} listed")
            if len(own):
                yield self._batch.take(own)
            left -= len(own)
            self._batch = self._batch.slice(own[-1] + 1) if len(own) else None

    def _open(self, file: Path) -> None:
        with naming(file):
            parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        if missing := set(self._columns) - set(parquet.schema_arrow.names):
            raise ValueError(f"{file.name} lacks the column {min(missing)}")
        self._batches = parquet.iter_batches(_BATCH_ROWS, columns=self._columns, use_threads=False)
        self._file, self._batch = file, None


class Video:
    """One camera's."""

    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._file: Path | None = None
        self._container: Any = None

    def frames(self, clip: Clip, count: int) -> Iterator[np.ndarray]:
        if clip.file != self._file:
            self.close()
            # With the format named, a file cannot be a playlist of other files or addresses.
            self._container, self._file = av.open(str(clip.file), format="mp4"), clip.file
            self._decoded, self._at_s = self._container.decode(video=0), -self._period_s
        if not 0 < clip.from_s - self._at_s < _SEEK_BEYOND_S:
            stream = self._container.streams.video[0]
            self._container.seek(int(clip.from_s / stream.time_base), stream=stream)
            self._decoded = self._container.decode(video=0)
        for index in range(count):
            wanted_s, slack_s = clip.from_s + index * self._period_s, self._period_s / 2
            frame = next((f for f in self._decoded if f.time > wanted_s - slack_s), None)
            if frame is None or frame.time > wanted_s + slack_s:
                raise ValueError(f"{clip.file} has no frame at {wanted_s:.2f} s")
            self._at_s = frame.time
            yield frame.to_ndarray(format="rgb24")

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._file = self._container = None
