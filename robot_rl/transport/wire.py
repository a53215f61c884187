"""A message on the wire: msgpack, with arrays as raw bytes."""

import dataclasses
from typing import Any, get_args

import msgpack
import numpy as np

from robot_rl.core.bundle import Bundle

PROTOCOL_VERSION = 1
_ARRAY, _BUNDLE = 1, 2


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
        version, name, fields = _unpack(content)
        if version == PROTOCOL_VERSION:
            message = types[name](**fields)
    except (ValueError, TypeError, KeyError, RecursionError, msgpack.UnpackException) as error:
        raise MalformedMessage(f"not a robot-rl message ({type(error).__name__})") from None
    if version != PROTOCOL_VERSION:
        raise OtherProtocol(
            f"the two ends speak link protocols {version!r:.20} and {PROTOCOL_VERSION}. "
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
    if isinstance(value, Bundle):
        parts = [value.arrays, value.facts]
        return msgpack.ExtType(_BUNDLE, msgpack.packb(parts, default=_pack_extension))
    raise TypeError(f"cannot send a {type(value).__name__}")


def _unpack(content: bytes) -> Any:
    return msgpack.unpackb(content, ext_hook=_unpack_extension)


def _unpack_extension(code: int, content: bytes) -> object:
    if code == _BUNDLE:
        arrays, facts = msgpack.unpackb(content, ext_hook=_unpack_array)
        return Bundle(dict(arrays), dict(facts))
    return _unpack_array(code, content)


def _unpack_array(code: int, content: bytes) -> np.ndarray:
    dtype, shape, raw = msgpack.unpackb(content)
    if code != _ARRAY or dtype not in ("<f2", "<f4", "<f8", "<i4", "<i8", "<u4", "|u1", "|b1"):
        raise ValueError("only arrays of plain numbers travel")
    return np.frombuffer(raw, dtype).reshape(shape).copy()
