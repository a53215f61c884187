"""Reads an .npz file that may be damaged or hostile, in bounded memory.

`numpy.load` allocates whatever a header claims, and is slow over thousands of small arrays.
"""

import functools
import io
import math
import zipfile
from collections.abc import Iterator, Mapping

import numpy as np

MAX_UNPACKED_BYTES = 2**30
_MAX_ARRAYS = 256
_MAGIC, _PREAMBLE_BYTES = b"\x93NUMPY\x01\x00", 10


class NpzReader(Mapping[str, np.ndarray]):
    """The arrays of an archive, by name. Each one's CRC-32 is checked when it is read."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, members = archive, archive.infolist()
        if len(members) > _MAX_ARRAYS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it would unpack to over {MAX_UNPACKED_BYTES // 2**20} MiB")
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise ValueError("it is compressed in an unknown way")
        self._members = {member.filename.removesuffix(".npy"): member for member in members}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, name: str) -> np.ndarray:
        member = self._members[name]
        with self._archive.open(member) as file:
            content = file.read(member.file_size)
        if not content.startswith(_MAGIC):
            raise ValueError(f"{name} is not an array")
        start = _PREAMBLE_BYTES + int.from_bytes(content[len(_MAGIC) : _PREAMBLE_BYTES], "little")
        shape, is_fortran, dtype = _header(content[len(_MAGIC) : start])
        if dtype.kind not in "biufUS" or math.prod(shape) * dtype.itemsize != len(content) - start:
            raise ValueError(f"{name} is not what its header says")
        flat = np.frombuffer(content, dtype, offset=start)
        return flat.reshape(shape, order="F" if is_fortran else "C").copy()


@functools.lru_cache(maxsize=4096)
def _header(text: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        return np.lib.format.read_array_header_1_0(io.BytesIO(text), max_header_size=500)
    except Exception as error:  # It is parsed as Python, which fails in many ways.
        raise ValueError(f"an array's header is unreadable: {type(error).__name__}") from None
