"""Named arrays with plain facts about them: how a model is stored and sent."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robot_rl.core.episode import Direction

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Bundle:
    arrays: Arrays
    facts: dict[str, Any]  # JSON values.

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


def joined(bundles: Mapping[Direction, Bundle]) -> Bundle:
    """A model for each direction, as one. The backward one is named so, and the forward is not."""
    forward, backward = bundles["forward"], bundles.get("backward")
    if backward is None:
        return forward
    arrays = forward.arrays | prefixed("backward", backward.arrays)
    return Bundle(arrays, forward.facts | {"backward": backward.facts})


def by_direction(bundle: Bundle) -> dict[Direction, Bundle]:
    """Undoes `joined`."""
    facts = dict(bundle.facts)
    if (backward := facts.pop("backward", None)) is None:
        return {"forward": bundle}
    arrays = {name: a for name, a in bundle.arrays.items() if not name.startswith("backward/")}
    return {
        "forward": Bundle(arrays, facts),
        "backward": Bundle(under("backward", bundle.arrays), backward),
    }
