"""Reads a pickled list of dicts and numpy arrays an item at a time, and runs none of its code.

Python's own unpickler holds the whole list, which for 50,000 steps is gigabytes. So this follows
the few operations that such a list is made of, and keeps only what is referred to again.
"""

import os
import pickletools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from robot_rl.core.errors import InputError
from robot_rl.data.external.serl.pickled_arrays import Array, Dtype, OnDisk, substitute

_MAX_PARTS = 30_000_000  # Held at one time.
_ON_DISK_FROM_BYTES = 1024
_PROTO, _STOP, _LFS_POINTER = b"\x80", b".", b"version https://git-lfs"
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_NUMBERS = ("BININT", "BININT1", "BININT2", "BINFLOAT", "LONG1")
_TEXTS = ("SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8")
_BYTES = ("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8")
_ALIASES = {
    **dict.fromkeys((*_NUMBERS, *_TEXTS, *_BYTES), "VALUE"),
    **dict.fromkeys(("BINPUT", "LONG_BINPUT", "MEMOIZE"), "PUT"),
    **dict.fromkeys(("BINGET", "LONG_BINGET"), "GET"),
    **dict.fromkeys(("PROTO", "FRAME", "READONLY_BUFFER"), "NOTHING"),
    **{"EMPTY_SET": "EMPTY_LIST", "ADDITEMS": "APPENDS", "FROZENSET": "TUPLE"},
}
_LENGTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: struct.Struct("<B"),
    pickletools.TAKEN_FROM_ARGUMENT4U: struct.Struct("<I"),
    pickletools.TAKEN_FROM_ARGUMENT8U: struct.Struct("<Q"),
}
# By opcode: its name, its argument's reader, the format of its length, and whether it is text.
_OPERATIONS = {
    each.code.encode("latin1"): (
        _ALIASES.get(each.name, each.name),
        each.arg and each.arg.reader,
        _LENGTHS[each.arg.n] if each.arg and each.name in _TEXTS + _BYTES else None,
        each.name in _TEXTS,
    )
    for each in pickletools.opcodes
}


class PickledList:
    """The items of a pickled list. While `file` is open, they can be read again and again."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file, self._size = path, file, os.fstat(file.fileno()).st_size
        if (start := file.read(len(_LFS_POINTER))) == _LFS_POINTER:
            raise InputError(f"{path} is only a Git LFS pointer. `git lfs pull` fetches it.")
        if start[:1] != _PROTO:
            raise InputError(
                f"{path} is not a pickle of SERL or HIL-SERL: it begins otherwise. If it is "
                "compressed, unpack it first."
            )
        self._uses: dict[tuple[int, int], int] | None = None

    def __iter__(self) -> Iterator[Any]:
        """Yields the items of each list in the file. An object that is no list is one item."""
        try:
            self._uses = self._count_uses() if self._uses is None else self._uses
            yield from self._items(dict(self._uses))
        except Exception as error:  # A damaged pickle fails in every way.
            is_told = isinstance(error, ValueError | OSError)
            cause = str(error)[:250] if is_told else "it is damaged"
            raise InputError(
                f"{self._path} is refused: {cause}. Copy it again, or dump it anew with only "
                "dicts and arrays, or move it out of the source."
            ) from None

    def _operations(self) -> Iterator[tuple[str, Any]]:
        file, read = self._file, self._file.read
        file.seek(-1, os.SEEK_END)
        if read(1) != _STOP:
            raise ValueError("it is cut short")
        file.seek(0)
        name = ""
        while code := read(1):
            name, read_argument, length, is_text = _OPERATIONS[code]
            if length is None:
                yield name, read_argument(file) if read_argument else None
            elif (size := length.unpack(read(length.size))[0]) < _ON_DISK_FROM_BYTES:
                yield name, read(size).decode(errors="replace") if is_text else read(size)
            elif (offset := file.tell()) + size < self._size:
                file.seek(offset + size)
                yield name, OnDisk(file, offset, size, is_text)
            else:
                break
        if name != "STOP":
            raise ValueError("it is cut short")

    def _count_uses(self) -> dict[tuple[int, int], int]:
        """Counts the later uses of each memoised object, by its pickle and its memo number."""
        uses: dict[tuple[int, int], int] = {}
        pickles = 0
        for name, argument in self._operations():
            if name == "GET":
                uses[pickles, argument] = uses.get((pickles, argument), 0) + 1
            elif name == "STOP":
                pickles += 1
        return uses

    def _items(self, uses: dict[tuple[int, int], int]) -> Iterator[Any]:
        stack: list[Any] = []
        below: list[list[Any]] = []  # MARK saves the stack here, and starts a new one.
        memo: dict[int, Any] = {}
        pickles = remembered = parts = 0
        for name, argument in self._operations():
            if (parts := parts + 1) > _MAX_PARTS:
                raise ValueError(f"an item is over the limit of {_MAX_PARTS:,} parts")
            if name == "PUT":
                number, remembered = remembered if argument is None else argument, remembered + 1
                if (pickles, number) in uses:
                    memo[number] = stack[-1]
            elif name == "GET":
                uses[pickles, argument] -= 1
                stack.append(memo[argument] if uses[pickles, argument] else memo.pop(argument))
            elif name == "VALUE":
                stack.append(argument)
            elif name == "MARK":
                below.append(stack)
                stack = []
            elif name in ("TUPLE", "SETITEMS", "APPENDS", "SETITEM", "APPEND"):
                if name == "APPEND":
                    items = [stack.pop()]
                elif name == "SETITEM":
                    items = [stack.pop(-2), stack.pop()]
                else:
                    items, stack = stack, below.pop()
                if name.startswith("APPEND") and not below and len(stack) == 1:
                    yield from items
                    parts = 0
                else:
                    _gather(name, items, stack)
            elif name == "STOP":
                whole = stack.pop()
                yield from whole if isinstance(whole, list | tuple) else [whole]
                pickles, remembered = pickles + 1, 0
            else:
                _apply(name, argument, stack)


def _gather(name: str, items: list[Any], stack: list[Any]) -> None:
    if name == "TUPLE":
        stack.append(tuple(items))
    elif name.startswith("APPEND"):
        list.extend(stack[-1], items)
    elif any(isinstance(key, tuple) for key in items[::2]):  # Nested ones take for ever to hash.
        raise ValueError("it has a tuple for a key")
    else:
        dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))


def _apply(name: str, argument: Any, stack: list[Any]) -> None:
    if name == "REDUCE":  # Nothing on the stack can be called but a substitute.
        arguments = stack.pop()
        stack[-1] = stack[-1](*arguments)
    elif name == "BUILD":
        state = stack.pop()
        if isinstance(stack[-1], Array | Dtype):
            stack[-1].build(state)
    elif name in ("TUPLE1", "TUPLE2", "TUPLE3"):
        count = int(name[-1])
        stack[-count:] = [tuple(stack[-count:])]
    elif name in _CONSTANTS:
        stack.append(_CONSTANTS[name])
    elif name in ("EMPTY_DICT", "EMPTY_LIST"):
        stack.append({} if name == "EMPTY_DICT" else [])
    elif name == "STACK_GLOBAL":
        stack[-2:] = [substitute(*stack[-2:])]
    elif name == "GLOBAL":
        stack.append(substitute(*argument.split(" ")))
    elif name in ("NEWOBJ", "NEWOBJ_EX", "INST", "OBJ"):
        raise ValueError("it holds something other than lists, dicts, numbers and arrays")
    elif name != "NOTHING":
        raise ValueError("it is damaged")
