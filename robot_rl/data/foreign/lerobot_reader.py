"""A LeRobot data set as episodes, one in memory at a time.

A row is the observation before an action, and the reward after it. So the last one is missing.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa

from robot_rl.core.episode import End, Origin
from robot_rl.core.errors import InputError
from robot_rl.data.foreign import lerobot_columns as column
from robot_rl.data.foreign.lerobot_metadata import Listed, Metadata, read_metadata
from robot_rl.data.foreign.lerobot_streams import Rows, Video
from robot_rl.data.foreign.recorded import Frames, Imported, Request, numbers, recorded_episode

Columns = dict[str, np.ndarray]
_KNOWN = [value for name, value in vars(column).items() if name.isupper()]
_FAULTS = (
    *(OSError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError),
    *(pa.ArrowException, av.FFmpegError, cv2.error),
)


def read_lerobot(root: Path, request: Request) -> Iterator[Imported]:
    videos: dict[str, Video] = {}
    try:
        metadata = read_metadata(root)
        keys = _numeric_keys(metadata, request)
        rows = Rows(["episode_index", *keys, *metadata.keys("image")])
        videos = {key: Video(metadata.fps) for key in metadata.keys("video")}
        for listed in metadata.episodes:
            frames = Frames(listed.length + 1, request)
            columns = _read_rows(metadata, listed, rows, keys, frames)
            for key, video in videos.items():
                for index, pixels in enumerate(video.frames(listed.clips[key], listed.length)):
                    frames.put(_camera(key), index, pixels)
            for array in frames.arrays.values():
                array[-1] = array[-2]
            yield _episode(root, metadata, listed, columns, frames, request)
    except _FAULTS as error:
        cause = f"its metadata lacks {error}" if isinstance(error, KeyError) else str(error)[:300]
        raise InputError(f"{root} cannot be imported: {cause.rstrip('.')}.") from None
    finally:
        for video in videos.values():
            video.close()


def _numeric_keys(metadata: Metadata, request: Request) -> list[str]:
    keys = [
        key
        for key, feature in metadata.features.items()
        if re.match("float|u?int|bool", feature["dtype"])
        and (key in _KNOWN or key.startswith("observation."))
    ]
    has_outcomes = column.REWARD in keys or column.SUCCESS in keys
    if request.all_succeeded and has_outcomes:
        raise ValueError("all_succeeded is for a data set with no rewards, and this one has them")
    if not (has_outcomes or request.all_succeeded):
        request.warn(
            "The data set has no rewards, so each episode is a timeout. If all are successful "
            "demonstrations, import it into a new run with all_succeeded=true."
        )
    return keys


def _read_rows(
    metadata: Metadata, listed: Listed, rows: Rows, keys: list[str], frames: Frames
) -> Columns:
    parts, done = defaultdict(list), 0
    for batch in rows.of_episode(listed.data_file, listed.number, listed.length):
        for key in keys:
            parts[key].append(numbers(_values(batch[key]), key))
        for key in metadata.keys("image"):
            for index, image in enumerate(batch[key].to_pylist(), done):
                frames.put(_camera(key), index, _decoded(image, key))
        done += len(batch)
    return {key: np.concatenate(parts[key]) for key in keys}


def _values(array: pa.Array) -> np.ndarray:
    flat = array.storage if isinstance(array, pa.ExtensionArray) else array
    count = len(array)
    while hasattr(flat.type, "value_type") and not flat.null_count:
        flat = flat.flatten()
    return flat.to_numpy(zero_copy_only=False).reshape(count, -1)


def _decoded(image: dict | None, key: str) -> np.ndarray:
    if not (image and image.get("bytes")):
        raise ValueError(f"an image of {key} is not embedded in its parquet file")
    if (pixels := cv2.imdecode(np.frombuffer(image["bytes"], np.uint8), cv2.IMREAD_COLOR)) is None:
        raise ValueError(f"an image of {key} cannot be decoded")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _camera(key: str) -> str:
    return key.removeprefix(column.CAMERAS).removeprefix("observation.")


def _episode(
    root: Path,
    metadata: Metadata,
    listed: Listed,
    columns: Columns,
    frames: Frames,
    request: Request,
) -> Imported:
    def flags(key: str, default: bool) -> np.ndarray:
        return columns[key][:, 0] > 0 if key in columns else np.full(listed.length, default)

    def with_last(rows: np.ndarray) -> np.ndarray:
        return np.vstack([rows, rows[-1:]])

    state, names = _state(metadata, columns)
    rewards = columns.get(column.REWARD, np.zeros(listed.length)).reshape(listed.length)
    # Where the reward is dense, only a column of its own can tell of success.
    successes = flags(column.SUCCESS, False) if column.SUCCESS in columns else rewards > 0
    is_over = flags(column.DONE, True)[-1]
    end: End = "timeout"
    if successes[-1] or request.all_succeeded:
        end = "success"
    elif is_over and not flags(column.TRUNCATED, True)[-1]:
        end = "failure"
    poses = columns.get(column.TOOL_POSES)
    episode = recorded_episode(
        request,
        Origin("lerobot", root.resolve().name, last_frame_missing=True, names=names),
        frames,
        flags(column.BY_OPERATOR, True),
        None if poses is None else with_last(poses),
        task=listed.task,
        period_s=1 / metadata.fps,
        end=end,
        state={name: with_last(rows) for name, rows in state.items()},
        actions=columns[column.ACTION],
        rewards=rewards,
        direction="backward" if flags(column.IS_BACKWARD, False)[0] else "forward",
    )
    shows_success = np.r_[False, successes[:-1]] | flags(column.SHOWS_SUCCESS, False)
    return Imported(episode, np.append(shows_success, False))


def _state(metadata: Metadata, columns: Columns) -> tuple[Columns, dict[str, list[str]]]:
    """With what each number is called. Names such as `force_n.0` make fields of their own."""
    state: Columns = {}
    names = {}
    for key, rows in columns.items():
        own, name = metadata.names(key), key.removeprefix("observation.")
        own = own if len(own) == rows.shape[1] else []
        fields = [re.fullmatch(r"(.+)\.\d+", each) for each in own]
        if key == column.STATE and fields and all(fields):
            stems = np.array([field[1] for field in fields if field])
            state |= {stem: rows[:, stems == stem] for stem, _ in itertools.groupby(stems.tolist())}
            continue
        if key.startswith("observation."):
            state[name] = rows
        if own and (name in state or key == column.ACTION):
            names[name] = own
    return state, names
