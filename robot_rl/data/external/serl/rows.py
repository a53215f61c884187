"""One transition of a SERL pickle: its numbers, its frames, and what its flags say."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robot_rl.data.external.recorded import MAX_ARRAY_NUMBERS, ImportRequest
from robot_rl.data.external.roles import ROLES, named_for
from robot_rl.data.external.serl.pickled_arrays import Array

KEYS = ("observations", "next_observations", "actions", "rewards", "dones")
_FLAGS = ("success", "truncated", "terminated", "mask", "intervention")
_MAX_DEPTH, _MAX_ENTRIES, _MIN_PICTURE_PX = 4, 256, 16


class PickledObservation(NamedTuple):
    """A pickled observation. Its frames are still on disk."""

    state: dict[str, np.ndarray]
    images: dict[str, Array]

    @property
    def digest(self) -> int:
        """A hash that is equal for equal observations."""
        return hash(tuple(np.asarray(a).tobytes() for a in (self.state or self.images).values()))


class Row(NamedTuple):
    before: PickledObservation
    after: PickledObservation
    action: np.ndarray
    reward: float
    is_done: bool
    flags: dict[str, bool]  # The flags that the transition has, by role.
    original_state: Any


def read_row(item: Any, request: ImportRequest) -> Row:
    if not (isinstance(item, dict) and item.keys() >= {*KEYS}):
        has = f" It has {', '.join(map(str, item))[:200]}." if isinstance(item, dict) else ""
        raise ValueError(
            "a pickle of SERL or HIL-SERL is a list of transitions, each with "
            f"{', '.join(KEYS)}.{has} Save it in that form, or move it out of the source"
        )
    infos = item.get("infos") or item.get("info")
    infos = infos if isinstance(infos, dict) else {}
    entries = item | {f"infos.{key}": value for key, value in infos.items()}
    flags = {}
    for role, key in _flag_keys(tuple(entries), tuple(request.columns.items())).items():
        if entries[key] is not None and not request.leaves_out(key, key.removeprefix("infos.")):
            flags[role] = bool(_number(entries[key], key, request))
    if "intervene_action" in infos and not request.leaves_out("intervene_action"):
        flags.setdefault("intervention", infos["intervene_action"] is not None)
    return Row(
        _observation(item["observations"], request),
        _observation(item["next_observations"], request),
        _array(item["actions"]).ravel(),
        _number(item["rewards"], "rewards"),
        bool(_number(item["dones"], "dones")),
        flags,
        infos.get("original_state_obs"),
    )


def require_flag_roles(request: ImportRequest) -> None:
    for role in request.columns.keys() - _FLAGS:
        raise ValueError(f"for a pickle, columns= can name only {', '.join(_FLAGS)}, not {role}")


def last_frame(pictures: Array) -> np.ndarray:
    """The newest frame of a stack over time, as height, width and RGB."""
    frame = np.asarray(pictures)
    frame = frame[-1] if frame.ndim == 4 or (frame.ndim == 3 and len(frame) == 1) else frame
    if frame.ndim == 3 and len(frame) == 3 and frame.shape[2] > 4:
        frame = frame.transpose(1, 2, 0)
    return np.dstack([frame] * 3) if frame.shape[2:] in ((), (1,)) else frame[..., :3]


@functools.lru_cache(maxsize=64)
def _flag_keys(keys: tuple, chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    names = [key for key in keys if isinstance(key, str)]
    found = {role: named_for(role, names) for role in ROLES if role in _FLAGS}
    found |= {role: [k for k in names if k in (key, f"infos.{key}")] for role, key in chosen}
    return {role: own[0] for role, own in found.items() if own}


def _number(value: Any, key: str, request: ImportRequest | None = None) -> float:
    array = _array(value)
    if array.size != 1 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        advice = f". {request.how_to_leave_out([key])}" if request else ""
        raise ValueError(f"{key} holds something other than one finite number{advice}")
    return float(array.item())


def _observation(observation: Any, request: ImportRequest) -> PickledObservation:
    seen = PickledObservation({}, {})
    leaves = list(_leaves(observation if isinstance(observation, dict) else {"state": observation}))
    short = [path[-1] for path, _ in leaves]
    for path, value in leaves:
        name = path[-1] if short.count(path[-1]) == 1 else "/".join(path)
        if request.leaves_out(name):
            continue
        if isinstance(value, Array) and _is_picture(name, value):
            if value.dtype == np.uint8 and "depth" not in name.lower():
                seen.images[name] = value
            else:
                request.warn(
                    f"Left out, since only 8-bit colour cameras are used, and no depth: {name} "
                    f"({value.dtype} of {value.shape})."
                )
        elif (array := _array(value) if value is not None else None) is None or (
            array.dtype.kind not in "biuf"
        ):
            request.warn(f"Left out, since it is not read as state or a camera: {name}.")
        else:
            seen.state[name] = array[-1] if array.ndim > 1 else array
    return seen


def _is_picture(name: str, array: Array) -> bool:
    if len(array.shape) < 2 or name == "state":
        return False
    is_wide = sum(side >= _MIN_PICTURE_PX for side in array.shape) > 1
    is_frames = len(array.shape) > 2 and (array.dtype == np.uint8 or "depth" in name.lower())
    return is_wide or is_frames or array.size > MAX_ARRAY_NUMBERS


def _leaves(tree: dict, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if len(path) > _MAX_DEPTH or len(tree) ** (len(path) + 1) > _MAX_ENTRIES**2:
        raise ValueError("an observation has too many entries within entries")
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, str(key)))
        else:
            yield (*path, str(key)), value


def _array(value: Any) -> np.ndarray:
    """Converts to an array. Nested lists are refused: they could repeat one array without end."""
    if isinstance(value, list | tuple) and not all(isinstance(v, int | float) for v in value):
        raise ValueError("it holds a list in place of an array")
    return np.asarray(value)
