"""The newest message from one process to another, in shared memory."""

import os
import struct
import tempfile
import zlib
from typing import BinaryIO

_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<QI")  # The message's number and length.
_ROUNDS = 3


class Mailbox:
    """Two slots, written in turn, so that one is always whole. A checksum tells which.

    There is no lock, because a writer that is killed or stopped would keep it.
    """

    def __init__(self, file: BinaryIO, capacity_bytes: int) -> None:
        self.file = file
        self._capacity_bytes = capacity_bytes
        self._slot_bytes = _CHECKSUM.size + _HEADER.size + capacity_bytes
        self._sent = 0

    @classmethod
    def create(cls, capacity_bytes: int) -> "Mailbox":
        # The file has no name, so no way of dying leaves it behind.
        mailbox = cls(tempfile.TemporaryFile(dir="/dev/shm"), capacity_bytes)  # noqa: SIM115
        mailbox.file.truncate(2 * mailbox._slot_bytes)
        return mailbox

    def put(self, message: bytes) -> None:
        """Cuts off what exceeds the capacity."""
        self._sent += 1
        message = message[: self._capacity_bytes]
        body = _HEADER.pack(self._sent, len(message)) + message
        record = _CHECKSUM.pack(zlib.crc32(body)) + body
        os.pwrite(self.file.fileno(), record, self._sent % 2 * self._slot_bytes)

    def newest(self) -> bytes:
        """Empty if there is none."""
        for _ in range(_ROUNDS):  # The writer may overtake a reader that loses its core.
            slots = [(*self._header_at(offset), offset) for offset in (0, self._slot_bytes)]
            for _, length, offset in sorted(slots, reverse=True):
                size = min(self._slot_bytes, _CHECKSUM.size + _HEADER.size + length)
                record = os.pread(self.file.fileno(), size, offset)
                body = memoryview(record)[_CHECKSUM.size :]
                if (zlib.crc32(body),) == _CHECKSUM.unpack_from(record):
                    return bytes(body[_HEADER.size :])
        return b""

    def newest_number(self) -> int:
        """A cheap way to see that there is news. Messages count from 1."""
        return max(self._header_at(offset)[0] for offset in (0, self._slot_bytes))

    def _header_at(self, offset: int) -> tuple[int, int]:
        return _HEADER.unpack(os.pread(self.file.fileno(), _HEADER.size, offset + _CHECKSUM.size))
