"""The channel from a camera's process to its parent: the newest frame, and the current problem."""

import enum
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_rl.devices.mailbox import Mailbox

REPEATS = "it is frozen: it repeats one frame, bit for bit."
_HEADER = struct.Struct("<dqdqB")  # The time of capture, and a `Picture`.
_LIVE_CHANGES = 3
_PROBLEM_BYTES = 8192
_UNCROPPED_BYTES = 2**25  # Memory is taken only as it is used.


class Appearance(enum.IntEnum):
    UNKNOWN = 0  # Only a first or a repeated picture is classified.
    BLANK = 1
    CLEAN = 2
    GRAINY = 3


class Picture(NamedTuple):
    """The content of a run of identical frames."""

    checksum: int  # Of the whole frame, since resizing can average its noise away.
    since_s: float  # When the first of them was captured.
    number: int  # How many pictures came before it.
    look: Appearance

    @property
    def has_been_live(self) -> bool:
        """Whether the camera has shown more than a test card or two as it opened."""
        return self.number >= _LIVE_CHANGES


class Posted(NamedTuple):
    """A frame and its `Picture`. It avoids `Frame`, whose module would load SciPy in the child."""

    pixels: np.ndarray
    time_s: float
    uncropped: bytes | None
    picture: Picture


class FramePost:
    def __init__(self, size_px: int, descriptors: Sequence[int] | None = None) -> None:
        """Creates the channel, or in the child, opens the parent's by its `descriptors`."""
        self.size_px = size_px
        capacities = (_HEADER.size + 3 * size_px**2 + _UNCROPPED_BYTES, _PROBLEM_BYTES)
        self._frames, self._problems = map(Mailbox, capacities, descriptors or (None, None))
        self.descriptors = (self._frames.file.fileno(), self._problems.file.fileno())

    def send(self, pixels: np.ndarray, time_s: float, uncropped: bytes, picture: Picture) -> None:
        self.report_problem("")
        self._frames.put(_HEADER.pack(time_s, *picture) + pixels.tobytes() + uncropped)

    def report_problem(self, text: str) -> None:
        self._problems.put(text.encode(errors="replace"))

    def newest(self) -> Posted | None:
        if not (message := self._frames.newest()):
            return None
        pixels = np.frombuffer(message, np.uint8, 3 * self.size_px**2, _HEADER.size)
        time_s, checksum, since_s, number, look = _HEADER.unpack_from(message)
        return Posted(
            pixels.reshape(self.size_px, self.size_px, 3).copy(),
            time_s,
            message[_HEADER.size + pixels.size :] or None,
            Picture(checksum, since_s, number, Appearance(look)),
        )

    def problem(self) -> str:
        return self._problems.newest().decode(errors="replace")

    def close(self) -> None:
        self._frames.file.close()
        self._problems.file.close()
