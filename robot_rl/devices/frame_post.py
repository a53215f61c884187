"""What passes from a camera's process to its parent: the newest frame, and a complaint."""

import enum
import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_rl.devices.mailbox import Mailbox

REPEATS = "it is frozen: it repeats one frame, bit for bit."
_HEADER = struct.Struct("<dqdqB")  # The time of capture, and a `Picture`.
_LIVE_CHANGES = 3
_COMPLAINT_BYTES = 8192
_UNCROPPED_BYTES = 2**25  # Memory is taken only as it is used.


class Look(enum.IntEnum):
    UNKNOWN = 0  # Only a first or a repeated picture is worth looking at.
    BLANK = 1
    CLEAN = 2
    GRAINY = 3


class Picture(NamedTuple):
    """What one or more equal frames in a row show."""

    checksum: int  # Of the whole frame, since resizing can average its noise away.
    since_s: float  # When the first of them was captured.
    number: int  # How many pictures came before it.
    look: Look

    @property
    def has_been_live(self) -> bool:
        """Whether the camera has shown more than a test card or two as it opened."""
        return self.number >= _LIVE_CHANGES


class Posted(NamedTuple):
    """A `Frame` and its picture. That class's module would load SciPy into a camera's process."""

    pixels: np.ndarray
    time_s: float
    uncropped: bytes | None
    picture: Picture


class FramePost:
    def __init__(self, size_px: int, descriptors: Sequence[int] | None = None) -> None:
        """The parent makes a new one, and the child joins it by its `descriptors`."""
        self.size_px = size_px
        capacities = (_HEADER.size + 3 * size_px**2 + _UNCROPPED_BYTES, _COMPLAINT_BYTES)
        if descriptors is None:
            mailboxes = map(Mailbox.create, capacities)
        else:
            mailboxes = map(Mailbox, (os.fdopen(each, "r+b") for each in descriptors), capacities)
        self._frames, self._complaints = mailboxes
        self.descriptors = (self._frames.file.fileno(), self._complaints.file.fileno())

    def send(self, pixels: np.ndarray, time_s: float, uncropped: bytes, picture: Picture) -> None:
        self.complain("")
        self._frames.put(_HEADER.pack(time_s, *picture) + pixels.tobytes() + uncropped)

    def complain(self, text: str) -> None:
        self._complaints.put(text.encode(errors="replace"))

    def newest(self) -> Posted | None:
        if not (message := self._frames.newest()):
            return None
        pixels = np.frombuffer(message, np.uint8, 3 * self.size_px**2, _HEADER.size)
        time_s, checksum, since_s, number, look = _HEADER.unpack_from(message)
        return Posted(
            pixels.reshape(self.size_px, self.size_px, 3).copy(),
            time_s,
            message[_HEADER.size + pixels.size :] or None,
            Picture(checksum, since_s, number, Look(look)),
        )

    def complaint(self) -> str:
        return self._complaints.newest().decode(errors="replace")

    def close(self) -> None:
        self._frames.file.close()
        self._complaints.file.close()
