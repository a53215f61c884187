"""What passes from a camera's process to its parent: the newest frame, and a complaint."""

import os
import struct
from collections.abc import Sequence

import numpy as np

from robot_rl.devices.mailbox import Mailbox

_TIME = struct.Struct("<d")
_COMPLAINT_BYTES = 8192
_UNCROPPED_BYTES = 2**25  # Memory is taken only as it is used.


class FramePost:
    def __init__(self, size_px: int, descriptors: Sequence[int] | None = None) -> None:
        """The parent makes a new one, and the child joins it by its `descriptors`."""
        self.size_px = size_px
        capacities = (_TIME.size + 3 * size_px**2 + _UNCROPPED_BYTES, _COMPLAINT_BYTES)
        if descriptors is None:
            mailboxes = map(Mailbox.create, capacities)
        else:
            mailboxes = map(Mailbox, (os.fdopen(each, "r+b") for each in descriptors), capacities)
        self._frames, self._complaints = mailboxes
        self.descriptors = (self._frames.file.fileno(), self._complaints.file.fileno())

    def send(self, pixels: np.ndarray, time_s: float, uncropped: bytes) -> None:
        self.complain("")
        self._frames.put(_TIME.pack(time_s) + pixels.tobytes() + uncropped)

    def complain(self, text: str) -> None:
        self._complaints.put(text.encode(errors="replace"))

    def newest(self) -> tuple[np.ndarray, float, bytes | None] | None:
        """The fields of a `Frame`, whose module would load SciPy into every camera's process."""
        if not (message := self._frames.newest()):
            return None
        pixels = np.frombuffer(message, np.uint8, 3 * self.size_px**2, _TIME.size)
        return (
            pixels.reshape(self.size_px, self.size_px, 3).copy(),
            _TIME.unpack_from(message)[0],
            message[_TIME.size + pixels.size :] or None,
        )

    def complaint(self) -> str:
        return self._complaints.newest().decode(errors="replace")

    def close(self) -> None:
        self._frames.file.close()
        self._complaints.file.close()
