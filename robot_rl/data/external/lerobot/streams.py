"""Rows of a parquet file and frames of a video, each read once from front to back."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_BATCH_ROWS, _BUFFER_BYTES = 16, 2**20
_SEEK_BEYOND_S = 2.0
_LFS_POINTER = b"version https://git-lfs"
# With the formats named, a file cannot be a playlist of other files or addresses.
_VIDEO_FORMATS = {"format_whitelist": "mov,mp4,matroska,webm,avi"}


class Clip(NamedTuple):
    file: Path
    from_s: float
    to_s: float | None  # None: the file's end.


def absence(file: Path) -> str | None:
    """Says why the file's content is not there, or returns None."""
    if not file.is_file():
        return "is missing"
    with file.open("rb") as opened:
        is_pointer = opened.read(len(_LFS_POINTER)) == _LFS_POINTER
    return "is only a Git LFS pointer (`git lfs pull` fetches it)" if is_pointer else None


@contextlib.contextmanager
def naming(root: Path, file: Path) -> Iterator[None]:
    """Adds the file's name to errors in the block, since parsers do not give it."""
    name = file.relative_to(root)
    if why := absence(file):
        raise ValueError(f"{name} {why}")
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{name} lacks {error}. Fix it, or download it again") from None
    except (
        *(ValueError, TypeError, AttributeError, IndexError, OSError),
        *(pa.ArrowException, av.FFmpegError),
    ) as error:
        cause = str(error)[:200].rstrip(".")
        raise ValueError(f"{name} cannot be read ({cause}). Download it again") from None


def flattened(table: pa.Table) -> pa.Table:
    """Splits each column of records into columns NAME.ENTRY. Pictures stay whole."""
    columns: dict[str, pa.ChunkedArray] = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(values.type) and not is_picture(values.type):
            inner = flattened(pa.table({name: values}).flatten())
            columns |= dict(zip(inner.column_names, inner.columns, strict=True))
        else:
            columns[name] = values
    return pa.table(columns)


def is_picture(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0


def is_numeric(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def matrix(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """A row of numbers for each of its rows, however deeply they are nested."""
    flat = column.combine_chunks()
    flat = getattr(flat, "storage", flat)
    while hasattr(flat, "value_lengths") and not flat.null_count:
        if len(flat.value_lengths().unique()) > 1:
            raise ValueError(f"the rows of {name} differ in length")
        flat = flat.flatten()
    if flat.null_count:
        raise ValueError(f"{name} has empty cells")
    return flat.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def picture(root: Path, cell: dict | None) -> np.ndarray:
    """Decodes an image cell as it was stored: grey or BGR, at any bit depth."""
    content, name = (cell or {}).get("bytes"), (cell or {}).get("path") or ""
    if not content and (root / name).is_file() and not {"/", ".."} & set(Path(name).parts):
        content = (root / name).read_bytes()
    if not content:
        raise ValueError("a picture is neither in the parquet file nor beside it")
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        raise ValueError("a picture cannot be decoded")
    return pixels


class Rows:
    def __init__(self, root: Path, columns: list[str]) -> None:
        self._root, self._columns = root, columns
        self._file: Path | None = None
        self._batch, self._first_row = pa.table({}), 0

    def at(self, file: Path, rows: np.ndarray) -> Iterator[pa.Table]:
        """Yields the rows in batches. It rereads a file only if its episodes are out of order."""
        with naming(self._root, file):
            if file != self._file or rows[0] < self._first_row:
                self._open(file)
            while len(rows):
                end = self._first_row + len(self._batch)
                if count := int(np.searchsorted(rows, end)):
                    yield self._batch.take(rows[:count] - self._first_row)
                    rows = rows[count:]
                else:
                    self._batch = flattened(pa.Table.from_batches([next(self._batches)]))
                    self._first_row = end

    def _open(self, file: Path) -> None:
        parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        self._batches = parquet.iter_batches(_BATCH_ROWS, columns=self._columns, use_threads=False)
        self._file, self._batch, self._first_row = file, pa.table({}), 0


class Video:
    """Decodes one camera's video files."""

    def __init__(self, root: Path, fps: float) -> None:
        self._root, self._period_s = root, 1 / fps
        self._file: Path | None = None
        self._container: Any = None
        self._at_s = 0.0

    def pixel_format(self, file: Path) -> av.VideoFormat:
        with naming(self._root, file):
            return self._stream(file).format

    def length(self, clip: Clip) -> int | None:
        """The clip's length in rows, or None if neither the metadata nor the file tells."""
        if clip.to_s is not None:
            return round((clip.to_s - clip.from_s) / self._period_s)
        with naming(self._root, clip.file):
            stream = self._stream(clip.file)
            return round(stream.frames / stream.guessed_rate / self._period_s) or None

    def frames(self, file: Path, from_s: float, count: int) -> Iterator[np.ndarray]:
        with naming(self._root, file):
            stream = self._stream(file)
            slack_s = min(self._period_s, 1 / stream.guessed_rate) / 2
            if not 0 < from_s - self._at_s < _SEEK_BEYOND_S:
                self._container.seek(int(from_s / stream.time_base), stream=stream)
                self._decoded = self._container.decode(video=0)
            for wanted_s in from_s + np.arange(count) * self._period_s:
                frame = next((f for f in self._decoded if f.time > wanted_s - slack_s), None)
                if frame is None or frame.time > wanted_s + self._period_s / 2:
                    raise ValueError(f"it has no frame at {wanted_s:.2f} s")
                self._at_s = frame.time
                yield frame.to_ndarray(format="rgb24")

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._file = self._container = None

    def _stream(self, file: Path) -> Any:
        if file != self._file:
            self.close()
            self._container, self._file = av.open(str(file), options=_VIDEO_FORMATS), file
            self._decoded, self._at_s = self._container.decode(video=0), -self._period_s
        return self._container.streams.video[0]
