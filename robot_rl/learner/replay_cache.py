"""Replay as a file in the cache, so that a long run resumes without reading every episode."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from robot_rl.agents.replay_buffer import ReplayBuffer
from robot_rl.core.errors import InputError
from robot_rl.core.files import remove_partials
from robot_rl.core.state_dict import StateDict
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict


def save_replay(path: Path, replay: ReplayBuffer, maker: str, episodes: Sequence[object]) -> None:
    """`maker` and `episodes` say all that its rows depend on, the latter with an entry each."""
    remove_partials(path.parent)
    metadata = {"episodes": len(episodes), "key": _key(maker, episodes)}
    save_state_dict(path, StateDict(replay.to_arrays(), metadata))


def restore_replay(path: Path, replay: ReplayBuffer, maker: str, episodes: Sequence[object]) -> int:
    """Returns how many of the episodes, from the first, the empty `replay` now holds."""
    with contextlib.suppress(InputError):
        saved = load_state_dict(path)
        if saved.metadata["key"] == _key(maker, episodes[: saved.metadata["episodes"]]):
            replay.restore(saved.arrays)
            return saved.metadata["episodes"]
    return 0


def _key(maker: str, episodes: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps([maker, episodes]).encode()).hexdigest()
