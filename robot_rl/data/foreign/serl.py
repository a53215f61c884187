"""SERL's and HIL-SERL's pickles: flat lists of transitions, whose names say what they are."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from robot_rl.core.episode import End, Origin
from robot_rl.core.errors import InputError
from robot_rl.data.foreign import serl_state
from robot_rl.data.foreign.recorded import (
    MOST_EPISODE_BYTES,
    MOST_STEPS,
    Frames,
    Imported,
    Request,
    numbers,
    recorded_episode,
)
from robot_rl.data.foreign.safe_pickle import read_pickles

Row = dict[str, Any]
_KEYS = ("observations", "next_observations", "actions", "rewards", "dones")
_PERIOD_S = 0.1
_LABELS = {
    "success": re.compile(r"success_images|cam_goal"),
    "failure": re.compile(r"failure_images|cam_failed"),
}


def pickle_files(source: Path) -> list[Path]:
    """A `demo_buffer` file repeats the operator's steps of its twin in `buffer`."""
    if not source.is_dir():
        return [source]
    files = [file for file in source.rglob("*.pkl") if not file.name.startswith(".")]
    repeats = set(map(_takeovers_file, files))
    return sorted((file for file in files if file.absolute() not in repeats), key=_in_natural_order)


def read_serl(file: Path, request: Request) -> Iterator[Imported]:
    rows = _rows(file)
    named = (label for label, pattern in _LABELS.items() if pattern.search(file.name))
    label: str | None = request.frames
    label = label or next(named, None)
    try:
        by_human = _by_human(file, rows)
        for part in _episodes(rows, is_whole=not label and not _is_dump(file)):
            yield _episode(file, rows[part], by_human[part], label, request)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"a transition lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{file} cannot be imported: {cause}.") from None


def _rows(file: Path) -> list[Row]:
    rows: list = [
        row for found in read_pickles(file) for row in (found if type(found) is list else [0])
    ]
    if len(rows) > MOST_STEPS:
        raise InputError(f"{file} is over the limit of {MOST_STEPS:,} steps.")
    if not all(isinstance(row, dict) and row.keys() >= {*_KEYS} for row in rows):
        raise InputError(
            f"{file} is not a pickle of SERL or HIL-SERL: that is a list of transitions, each with "
            f"{', '.join(_KEYS)}."
        )
    return rows


def _is_dump(file: Path) -> bool:
    """Of an actor, which cuts them at any step."""
    return bool(re.fullmatch(r"transitions_\d+", file.stem))


def _takeovers_file(file: Path) -> Path | None:
    folder = file.absolute().parent
    return folder.with_name("demo_buffer") / file.name if folder.name == "buffer" else None


def _by_human(file: Path, rows: list[Row]) -> np.ndarray:
    if any(flags := ["intervene_action" in (row.get("infos") or ()) for row in rows]):
        return np.array(flags)
    if (twin := _takeovers_file(file)) and twin.exists():
        driven = {_mark(row["observations"]) for row in _rows(twin)}
        return np.array([_mark(row["observations"]) in driven for row in rows], bool)
    return np.full(len(rows), not _is_dump(file) or file.absolute().parent.name == "demo_buffer")


def _episodes(rows: list[Row], is_whole: bool) -> Iterator[slice]:
    """One ends where it is done, or where the next row does not follow on."""
    dones = [bool(np.asarray(row["dones"]).item()) for row in rows]
    follows = [
        _mark(row["next_observations"]) == _mark(after["observations"])
        for row, after in itertools.pairwise(rows)
    ]
    if is_whole and not any(follows):  # Then its recorder read the sensors twice.
        follows = [True] * len(follows)
    first = 0
    for last, is_done in enumerate(dones):
        if is_done or last == len(follows) or not follows[last]:
            yield slice(first, last + 1)
            first = last + 1


def _mark(observation: Any) -> int:
    """Equal for equal observations."""
    state, images = _parts(observation)
    return hash(tuple(array.tobytes() for array in (state or images).values()))


def _parts(observation: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Its numbers and its frames. Each has a time axis, of which the last entry is now."""
    state, images = {}, {}
    groups = observation if isinstance(observation, dict) else {"state": observation}
    for group, content in groups.items():
        for name, value in content.items() if isinstance(content, dict) else [(group, content)]:
            if (array := _array(value)).ndim > 2:
                images[str(name)] = array[-1] if array.ndim == 4 else array
            else:
                state[str(name)] = array[-1] if array.ndim == 2 else array
    return state, images


def _array(value: Any) -> np.ndarray:
    """Lists within lists could repeat one array without end."""
    if isinstance(value, list | tuple) and not all(isinstance(v, int | float) for v in value):
        raise ValueError("it holds a list in place of an array")
    return np.asarray(value)


def _episode(
    file: Path, rows: list[Row], by_human: np.ndarray, label: str | None, request: Request
) -> Imported:
    seen = [_parts(row["observations"]) for row in rows] + [_parts(rows[-1]["next_observations"])]
    if len(seen) * sum(array.nbytes for array in seen[0][0].values()) > MOST_EPISODE_BYTES:
        raise ValueError(f"an episode is over the limit of {MOST_EPISODE_BYTES // 2**20} MiB")
    frames = Frames(len(seen), request)
    for index, (_, images) in enumerate(seen):
        for camera in sorted(seen[0][1]):
            frames.put(camera, index, images[camera])
    state = {name: numbers([each[name] for each, _ in seen], name) for name in seen[0][0]}
    if list(state) == ["state"] and (fields := serl_state.named_fields(state["state"])):
        state = fields
    elif list(state) == ["state"] and not label:
        request.warn(f"A state of {state['state'].shape[1]} numbers has no known layout or names.")
    originals = [(row.get("infos") or {}).get("original_state_obs") for row in rows]
    poses, has_bug = serl_state.poses_and_frame_bug(state, originals) or (None, None)
    if not label:
        _tell_of_frame_bug(has_bug, request)
    actions, rewards = (
        numbers([_array(row[key]).ravel() for row in rows], key) for key in ("actions", "rewards")
    )
    end = _end(rows[-1], rewards[-1].item())
    labelled: Literal["before", "after"] = "after" if "cam_goal" in file.name else "before"
    origin = Origin("serl", file.name, has_frame_bug=has_bug, labelled=labelled if label else None)
    episode = recorded_episode(
        request,
        origin,
        frames,
        by_human,
        poses,
        label or "",
        task=file.stem,
        period_s=_PERIOD_S,
        end="abort" if label else end,
        state=state,
        actions=actions,
        rewards=rewards.reshape(len(rows)),
        direction="backward" if file.name.startswith("bw_") else "forward",
    )
    frame = np.arange(len(seen))
    if label:
        unlabelled = 0 if labelled == "after" else len(rows)
        return Imported(episode, (frame != unlabelled) & (label == "success"))
    return Imported(episode, (frame == len(rows)) & (end == "success"))


def _end(last: Row, reward: float) -> End:
    """A gripper's penalty may have been taken off the reward."""
    if not np.asarray(last["dones"]).item():
        return "abort"
    said = _array((last.get("infos") or {}).get("succeed", False)).item()
    return "success" if said or reward > 0.5 else "timeout"


def _tell_of_frame_bug(has_bug: bool | None, request: Request) -> None:
    if has_bug:
        request.warn(
            "Some episodes have SERL's old frame bug, which mixed translation into rotation. They "
            "are stored as recorded, and corrected in training."
        )
    elif has_bug is None:
        request.warn(
            "Some episodes may have SERL's frame bug, if they are from before its fix in October "
            "2025: the rotations of their actions are then off. They lack the poses to tell or "
            "correct that."
        )


def _in_natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(file))
