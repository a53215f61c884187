"""A folder's checkpoint files, each named by its number of updates."""

import contextlib
import re
from pathlib import Path
from typing import Any

from robot_rl.core.errors import Damaged
from robot_rl.data.state_dict_file import load_state_dict


def checkpoint_files(directory: Path) -> list[Path]:
    """Lists the checkpoints, oldest first. A copy under another name is the user's, not ours."""
    files = directory.glob("*.safetensors")
    return sorted(file for file in files if re.fullmatch(r"\d{9}", file.stem))


def has_updates(directory: Path) -> bool:
    return any(int(file.stem) for file in checkpoint_files(directory))


def newest_metadata(directory: Path) -> dict[str, Any]:
    """The metadata of the newest undamaged checkpoint, or an empty dict if there is none."""
    for file in reversed(checkpoint_files(directory)):
        with contextlib.suppress(Damaged):
            return load_state_dict(file).metadata
    return {}
