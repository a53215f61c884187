"""A message on the wire: msgpack, with arrays as raw bytes."""

import dataclasses
from typing import Any, get_args

import msgpack
import numpy as np

from robot_rl.core.state_dict import StateDict

PROTOCOL_VERSION = 3
_ARRAY, _STATE_DICT = 1, 2
_MAX_ITEMS = 100_000  # In all of a message's lists and maps. Each takes far more room unpacked.
_GARBLED = (ValueError, TypeError, KeyError, OverflowError, RecursionError, msgpack.UnpackException)


class MalformedMessage(ValueError):
    pass


class OtherProtocol(MalformedMessage):
    pass


def encode(message: object) -> bytes:
    envelope = [PROTOCOL_VERSION, type(message).__name__, vars(message)]
    return msgpack.packb(envelope, default=_pack_extension)


def decode(content: bytes, kinds: Any) -> Any:
    """`kinds` is the union of the dataclasses that are expected."""
    types = {kind.__name__: kind for kind in get_args(kinds)}
    try:
        version, name, fields = _Unpacker().unpack(content)
        if is_ours := bool(version == PROTOCOL_VERSION):
            message = types[name](**fields)
    except _GARBLED as error:
        raise MalformedMessage(f"not a robot-rl message ({type(error).__name__})") from None
    if not is_ours:
        theirs = version if type(version) is int else "?"
        raise OtherProtocol(
            f"the two ends speak link protocols {theirs} and {PROTOCOL_VERSION}. "
            "Install the same robot-rl on both."
        )
    for field in dataclasses.fields(message):
        kind: Any = field.type
        if not isinstance(getattr(message, field.name), kind):
            raise MalformedMessage(f"{name}.{field.name} has the wrong type")
    return message


def _pack_extension(value: object) -> msgpack.ExtType:
    if isinstance(value, np.ndarray):
        return msgpack.ExtType(
            _ARRAY, msgpack.packb([value.dtype.str, value.shape, value.tobytes()])
        )
    if isinstance(value, StateDict):
        parts = [value.arrays, value.metadata]
        return msgpack.ExtType(_STATE_DICT, msgpack.packb(parts, default=_pack_extension))
    raise TypeError(f"cannot send a {type(value).__name__}")


class _Unpacker:
    """Unpacks one message, and limits its size and depth."""

    def __init__(self) -> None:
        self._items = 0

    def unpack(self, content: bytes, depth: int = 0) -> Any:
        return msgpack.unpackb(
            content,
            ext_hook=lambda code, inner: self._extension(code, inner, depth + 1),
            list_hook=self._counted,
            object_hook=self._counted,
            max_array_len=_MAX_ITEMS,
            max_map_len=_MAX_ITEMS,
        )

    def _counted(self, container: Any) -> Any:
        self._items += len(container)
        if self._items > _MAX_ITEMS:
            raise ValueError("too many items")
        return container

    def _extension(self, code: int, content: bytes, depth: int) -> object:
        if depth > 2:  # An array in a state dict.
            raise ValueError("nested too deeply")
        if code == _STATE_DICT:
            arrays, metadata = map(dict, self.unpack(content, depth))
            if not all(isinstance(array, np.ndarray) for array in arrays.values()):
                raise ValueError("a state dict holds only arrays")
            return StateDict(arrays, metadata)
        dtype, shape, raw = self.unpack(content, depth)
        if code != _ARRAY or dtype not in ("<f2", "<f4", "<f8", "<i4", "<i8", "<u4", "|u1", "|b1"):
            raise ValueError("only arrays of plain numbers travel")
        return np.frombuffer(raw, dtype).reshape(shape).copy()
