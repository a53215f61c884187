"""What the importers share: frames as they stream in, and episodes named by their content."""

import hashlib
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.lib.format import open_memmap

from robot_rl.core.episode import NO_WEIGHTS, Episode, Origin

MAX_EPISODE_BYTES = 900 * 2**20  # Of its frames. Training reads an episode whole, up to 1 GiB.
MAX_STEPS = 2_000_000
MAX_ARRAY_NUMBERS = 4096  # A matrix with more is a picture or a point cloud, and not a state.
_MIN_SIDE_PX, _MAX_SIDE_PX = 2, 8192


class Imported(NamedTuple):
    episode: Episode
    shows_success: np.ndarray  # For each frame.


@dataclass
class ImportRequest:
    """The options of an import, and the warnings and counts that the readers collect."""

    scratch: Path  # A folder for the frames of the current episode.
    size_px: int
    frames: Literal["success", "failure"] | None = None
    all_succeeded: bool = False
    success_reward: float | None = None
    columns: dict[str, str] = field(default_factory=dict)  # Column names, by role.
    leave_out: tuple[str, ...] = ()
    as_found: bool = False
    left_out: set[str] = field(default_factory=set)  # Those of `leave_out` that were met.
    warnings: dict[str, None] = field(default_factory=dict)  # Each once, in order.
    seen: Counter[str] = field(default_factory=Counter)

    def warn(self, text: str) -> None:
        self.warnings[text] = None

    def leaves_out(self, *names: str) -> bool:
        """Whether the user asked to leave out the column or camera that has these names."""
        self.left_out |= (asked := set(names) & set(self.leave_out))
        return bool(asked)

    def how_to_leave_out(self, names: Iterable[str]) -> str:
        key = shlex.quote(f"leave_out=[{','.join([*self.leave_out, *names])}]")
        return f"To import without it, leave it out with {key}"


class Frames:
    """One episode's frames from all cameras, kept on disk until the next episode replaces them.

    Raises ValueError if something is not an RGB frame, or if the frames are too large.
    """

    def __init__(self, count: int, request: ImportRequest) -> None:
        self._count, self._request = count, request
        self.arrays: dict[str, np.memmap] = {}  # Written through their files, to save memory.
        self.firsts = hashlib.sha256()  # Of the first frames at full size, for the episode's id.

    def put(self, camera: str, index: int, pixels: np.ndarray) -> None:
        sides_px = pixels.shape[:2]
        is_sized = all(_MIN_SIDE_PX <= side <= _MAX_SIDE_PX for side in sides_px)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not is_sized:
            raise ValueError(
                f"{camera} holds {pixels.dtype} of {pixels.shape}, not an RGB frame. "
                + self._request.how_to_leave_out([camera])
            )
        if not index:
            self.firsts.update(pixels.tobytes())
        if (scale := self._request.size_px / min(sides_px)) < 1:
            height, width = (round(scale * side) for side in sides_px)
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
            self._request.warn(f"Frames are shrunk to {width}x{height} (size_px).")
        if camera not in self.arrays:
            held_bytes = sum(array.nbytes for array in self.arrays.values())
            if held_bytes + self._count * pixels.nbytes > MAX_EPISODE_BYTES:
                raise ValueError(
                    f"an episode's frames are over the limit of {MAX_EPISODE_BYTES // 2**20} "
                    "MiB; give a smaller size_px"
                )
            (file := self._request.scratch / f"frames-{len(self.arrays)}.npy").unlink(True)
            self.arrays[camera] = open_memmap(file, "w+", np.uint8, (self._count, *pixels.shape))
        if pixels.shape != self.arrays[camera].shape[1:]:
            way_on = self._request.how_to_leave_out([camera])
            raise ValueError(f"the frames of {camera} change their size. {way_on}")
        array = self.arrays[camera]
        with Path(str(array.filename)).open("r+b") as opened:
            opened.seek(array.offset + int(index) * pixels.nbytes)
            opened.write(pixels.tobytes())

    def repeat_last(self) -> None:
        """Fills the last frame with the one before it, for a format that lacks it."""
        for camera, array in self.arrays.items():
            self.put(camera, self._count - 1, np.array(array[-2]))


def numbers(rows: Any, what: str) -> np.ndarray:
    """Stacks the rows as finite floats. float32 stays, and all else becomes float64."""
    if isinstance(rows, list) and len({np.shape(row) for row in rows}) > 1:
        raise ValueError(f"the rows of {what} differ in length")
    array = np.asarray(rows)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"{what} holds something other than finite numbers")
    return array.reshape(len(array), -1).astype("f4" if array.dtype == np.float32 else "f8")


def recorded_episode(
    request: ImportRequest,
    origin: Origin,
    frames: Frames,
    by_human: np.ndarray,
    tool_poses: np.ndarray | None,
    label: str = "",
    **fields: Any,
) -> Episode:
    actions, state = fields["actions"], fields["state"]
    digest = frames.firsts.copy()
    digest.update(label.encode())
    for array in (actions, *(state[name] for name in sorted(state))):
        digest.update(array.astype("f4").tobytes())
    # Equal episodes within one source are all kept.
    request.seen[content := f"{origin.source} {digest.hexdigest()}"] += 1
    digest.update(str(request.seen[content]).encode())
    if not origin.labelled and np.abs(actions).max(initial=0) > 1:
        request.warn(
            "Some actions are beyond ±1. They are stored as recorded. Training scales them "
            "(imported.action_scale), and then clips them to the task's bounds."
        )
    times_s = fields["period_s"] * np.arange(len(actions) + 1)
    return Episode(
        id=digest.hexdigest()[:16],
        kind="demo",
        images={**frames.arrays},
        image_times_s=dict.fromkeys(frames.arrays, times_s),
        proposals=np.full(actions.shape, np.nan, np.float32),
        sources=np.where(by_human, "human", "policy"),
        weights_versions=np.full(len(actions), NO_WEIGHTS),
        origin=origin,
        tool_poses=np.empty((len(times_s), 0)) if tool_poses is None else tool_poses,
        **fields,
    )
