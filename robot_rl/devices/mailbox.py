"""The newest message from one process to another, in shared memory."""

import os
import struct
import sys
import tempfile
import zlib
from typing import BinaryIO

_FOLDER = "/dev/shm" if sys.platform == "linux" else None
_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<QI")  # The message's number and length.
_ROUNDS = 3


class Mailbox:
    """Holds the newest message. Two slots are written in turn, so one has a valid checksum.

    There is no lock, because a writer that is killed or stopped would keep it.
    """

    def __init__(self, capacity_bytes: int, descriptor: int | None = None) -> None:
        """Creates a mailbox, or opens one that another process created and passed on."""
        self._capacity_bytes = capacity_bytes
        self._slot_bytes = _CHECKSUM.size + _HEADER.size + capacity_bytes
        self._sent = 0
        if descriptor is None:  # The file has no name, so a killed process leaves nothing behind.
            self.file: BinaryIO = tempfile.TemporaryFile(dir=_FOLDER)  # noqa: SIM115
            self.file.truncate(2 * self._slot_bytes)
        else:
            self.file = os.fdopen(descriptor, "r+b")

    def put(self, message: bytes) -> None:
        """Stores a message, truncated to the capacity."""
        self._sent += 1
        message = message[: self._capacity_bytes]
        body = _HEADER.pack(self._sent, len(message)) + message
        record = _CHECKSUM.pack(zlib.crc32(body)) + body
        os.pwrite(self.file.fileno(), record, self._sent % 2 * self._slot_bytes)

    def newest(self) -> bytes:
        """Returns the newest whole message, or no bytes if there is none."""
        for _ in range(_ROUNDS):  # The writer may overtake a reader that is descheduled.
            slots = [(*self._header_at(offset), offset) for offset in (0, self._slot_bytes)]
            for _, length, offset in sorted(slots, reverse=True):
                size = min(self._slot_bytes, _CHECKSUM.size + _HEADER.size + length)
                record = os.pread(self.file.fileno(), size, offset)
                body = memoryview(record)[_CHECKSUM.size :]
                if (zlib.crc32(body),) == _CHECKSUM.unpack_from(record):
                    return bytes(body[_HEADER.size :])
        return b""

    def newest_number(self) -> int:
        """Returns the newest message's number, from 1, without reading the message."""
        return max(self._header_at(offset)[0] for offset in (0, self._slot_bytes))

    def _header_at(self, offset: int) -> tuple[int, int]:
        return _HEADER.unpack(os.pread(self.file.fileno(), _HEADER.size, offset + _CHECKSUM.size))
