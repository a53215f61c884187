"""Named arrays with plain facts about them: how a model is stored and sent."""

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
        """Of the arrays' names, types, shapes and values."""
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
    """A model for each direction, as one. The backward one is named so, and the forward is not."""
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
