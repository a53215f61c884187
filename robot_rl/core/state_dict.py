"""Named arrays with JSON metadata: how a model is stored and sent."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robot_rl.core.episode import Direction

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class StateDict:
    arrays: Arrays
    metadata: dict[str, Any]  # JSON values.

    def sha256(self) -> str:
        """A checksum of the arrays' names, types, shapes and values."""
        digest = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays.values())


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{prefix}/{name}": np.asarray(array) for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Undoes `prefixed`, and reads no other array."""
    start = f"{prefix}/"
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def joined(state_dicts: Mapping[Direction, StateDict]) -> StateDict:
    """Joins a model for each direction into one. Only the backward one's names get a prefix."""
    forward, backward = state_dicts["forward"], state_dicts.get("backward")
    if backward is None:
        return forward
    arrays = forward.arrays | prefixed("backward", backward.arrays)
    return StateDict(arrays, forward.metadata | {"backward": backward.metadata})


def by_direction(state_dict: StateDict) -> dict[Direction, StateDict]:
    """Undoes `joined`."""
    metadata = dict(state_dict.metadata)
    if (backward := metadata.pop("backward", None)) is None:
        return {"forward": state_dict}
    arrays = {name: a for name, a in state_dict.arrays.items() if not name.startswith("backward/")}
    return {
        "forward": StateDict(arrays, metadata),
        "backward": StateDict(under("backward", state_dict.arrays), backward),
    }
