"""Replay as a file in the cache, so that a long run resumes without reading every episode."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from robot_rl.core.bundle import Bundle
from robot_rl.core.errors import InputError
from robot_rl.core.files import remove_partials
from robot_rl.data.bundle_file import load_bundle, save_bundle
from robot_rl.data.replay import Replay


def save_replay(path: Path, replay: Replay, maker: str, episodes: Sequence[object]) -> None:
    """`maker` and `episodes` say all that its rows depend on, the latter with an entry each."""
    remove_partials(path.parent)
    facts = {"episodes": len(episodes), "key": _key(maker, episodes)}
    save_bundle(path, Bundle(replay.to_arrays(), facts))


def restore_replay(path: Path, replay: Replay, maker: str, episodes: Sequence[object]) -> int:
    """Returns how many of the episodes, from the first, the empty `replay` now holds."""
    with contextlib.suppress(InputError):
        saved = load_bundle(path)
        if saved.facts["key"] == _key(maker, episodes[: saved.facts["episodes"]]):
            replay.restore(saved.arrays)
            return saved.facts["episodes"]
    return 0


def _key(maker: str, episodes: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps([maker, episodes]).encode()).hexdigest()
