"""Reads a pickle of lists, dicts and numpy arrays, and runs none of its code.

Not even numpy's: its constructors can be made to take a file's bytes for pointers. Each allowed
name is a stand-in that only gathers a shape, a type and bytes.
"""

import mmap
import pickle  # noqa: TID251
import pickletools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError

MOST_BYTES, _MOST_OPERATIONS = 4 * 2**30, 30_000_000
_NUMPY = re.compile(r"numpy(\._?core\.(multiarray|numeric))?")


class _Dtype:
    def __init__(self, code: str, *flags: bool) -> None:
        if not re.fullmatch(r"[biuf]\d|U\d{1,4}", code):
            raise ValueError(f"it holds an array of type {code!r:.20}, and not of numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Numpy takes it for the array that it holds."""

    def __init__(self, *ignored: object) -> None:
        self._array = np.empty(0)

    def __setstate__(self, state: tuple) -> None:
        shape, kind, is_fortran, content = state[-4:]
        self._array = _from_buffer(content, kind, shape, "F" if is_fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype, copy=copy)


def _from_buffer(content: bytes, kind: _Dtype, shape: tuple, order: Any) -> np.ndarray:
    if not isinstance(content, bytes | bytearray):
        raise ValueError("an array has no bytes")
    return np.frombuffer(content, kind.dtype).reshape(shape, order=order)


def _array_from_buffer(content: bytes, kind: _Dtype, shape: tuple, order: str) -> _Array:
    (array := _Array()).__setstate__((shape, kind, order == "F", content))
    return array


def _jax_array(make: object, arguments: object, state: tuple, *rest: object) -> _Array:
    (array := _Array()).__setstate__(state)
    return array


_ALLOWED: dict[tuple[str, str], Callable] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _array_from_buffer,
    ("numpy", "scalar"): lambda kind, content: _from_buffer(content, kind, (), "C").item(),
    ("jax._src.array", "_reconstruct_array"): _jax_array,
    ("collections", "OrderedDict"): lambda items=(): dict(items),
    ("_codecs", "encode"): lambda text, _: str.encode(text, "latin1"),  # Bytes, in protocol 2.
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (found := _ALLOWED.get(("numpy" if _NUMPY.fullmatch(module) else module, name))) is None:
            raise ValueError(
                f"it asks for {f'{module}.{name}'!r:.80}, which could run code. Only lists, dicts, "
                "numbers and arrays are read, and nothing was run"
            )
        return lambda *arguments: found(*arguments)  # A new one: a pickle can set its attributes.


def read_pickles(path: Path) -> list[Any]:
    """Each that was dumped into the file. `numpy.asarray` gives an array from its stand-in."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB for a pickle.")
    with path.open("rb") as file:
        if file.read(1) != pickle.PROTO:
            raise InputError(f"{path} is not a pickle of SERL or HIL-SERL: it begins otherwise.")
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                starts = _checked_starts(content, size)
            found = []
            for start in starts:
                file.seek(start)
                found.append(_Unpickler(file).load())
            return found
        except Exception as error:  # A damaged pickle fails in every way.
            raise InputError(f"{path} is refused: {str(error)[:250] or repr(error)}.") from None


def _checked_starts(content: Any, size: int) -> list[int]:
    """The unpickler would allocate whatever a length or an index claims."""
    if content[-1:] != pickle.STOP:
        raise ValueError("it is cut short")
    starts, operations = [], 0
    while content.tell() < size:
        starts.append(content.tell())
        memo = 0
        for operation, argument, _ in pickletools.genops(content):
            operations += 1
            memo += operation.name.endswith(("PUT", "MEMOIZE"))
            most = memo if operation.name.endswith("PUT") else size
            is_claim = operation.name.endswith(("PUT", "FRAME"))
            if is_claim and not (isinstance(argument, int) and argument <= most):
                raise ValueError("it is damaged")
            if operations > _MOST_OPERATIONS:
                raise ValueError(f"it is over the limit of {_MOST_OPERATIONS:,} parts")
    return starts
