"""Safe substitutes for the few names that a pickle of arrays may ask for.

Numpy's own constructors can be made to take a file's bytes for pointers. These only gather a
shape, a type and bytes.
"""

import math
import re
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

_NUMPY = re.compile(r"numpy(\._?core\.(multiarray|numeric))?")


class OnDisk:
    """Long bytes, such as a frame's, which stay in the file until they are needed."""

    def __init__(self, file: BinaryIO, offset: int, size: int, is_text: bool) -> None:
        self._file, self._offset, self._size, self._is_text = file, offset, size, is_text

    def read(self) -> bytes:
        resume = self._file.tell()
        self._file.seek(self._offset)
        content = self._file.read(self._size)
        self._file.seek(resume)
        return content.decode().encode("latin1") if self._is_text else content


class Dtype:
    def __init__(self, code: str, *flags: bool) -> None:
        if not re.fullmatch(r"[biuf]\d|U\d{1,4}", code):
            raise ValueError(f"it holds an array of type {code!r:.20}, and not of numbers")
        self.dtype = np.dtype(code)

    def build(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class Array:
    """A pickled array's shape, type and bytes. `numpy.asarray` turns it into the array."""

    def __init__(self, *ignored: object) -> None:
        self.shape: tuple[int, ...] = (0,)
        self.dtype, self._is_fortran = np.dtype(float), False
        self._content: bytes | OnDisk = b""

    def build(self, state: tuple) -> "Array":
        shape, kind, is_fortran, content = state[-4:]
        if not (isinstance(content, bytes | OnDisk) and isinstance(kind, Dtype)):
            raise ValueError("an array has no bytes")
        self.shape, self.dtype = tuple(map(int, shape)), kind.dtype
        self._is_fortran, self._content = bool(is_fortran), content
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        content = self._content.read() if isinstance(self._content, OnDisk) else self._content
        flat = np.frombuffer(content, self.dtype)
        array = flat.reshape(self.shape, order="F" if self._is_fortran else "C")
        return np.array(array, dtype, copy=copy)


def _from_buffer(content: Any, kind: Dtype, shape: tuple, order: str) -> Array:
    return Array().build((shape, kind, order == "F", content))


def _encoded(text: str | OnDisk, codec: str) -> bytes | OnDisk:
    """Replaces `_codecs.encode`, through which pickle protocol 2 stores bytes."""
    return text if isinstance(text, OnDisk) else str.encode(text, "latin1")


_ALLOWED: dict[tuple[str, str], Callable] = {
    ("numpy", "dtype"): Dtype,
    ("numpy", "ndarray"): Array,
    ("numpy", "_reconstruct"): Array,
    ("numpy", "_frombuffer"): _from_buffer,
    ("numpy", "scalar"): lambda kind, data: np.asarray(_from_buffer(data, kind, (), "C")).item(),
    ("jax._src.array", "_reconstruct_array"): lambda _, __, state, *rest: Array().build(state),
    ("collections", "OrderedDict"): lambda items=(): dict(items),
    ("_codecs", "encode"): _encoded,
}


def substitute(module: str, name: str) -> Callable:
    if (found := _ALLOWED.get(("numpy" if _NUMPY.fullmatch(module) else module, name))) is None:
        raise ValueError(
            f"it asks for {f'{module}.{name}'!r:.80}, which could run code. Only lists, dicts, "
            "numbers and arrays are read, and nothing was run"
        )
    return found
