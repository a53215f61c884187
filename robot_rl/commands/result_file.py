"""Saves an evaluation's result. A disk that fails must not keep it from being printed."""

from pathlib import Path
from typing import Any

from robot_rl.core.log import log
from robot_rl.data.run_directory import RunDirectory


def keep_result(run: RunDirectory, result: dict[str, Any]) -> Path | None:
    """Returns its new folder, or None after saying why there is none."""
    try:
        return run.keep_evaluation(result)
    except OSError as error:
        log(f"robot-rl: result.json is not saved: cannot write {error.filename}: {error.strerror}.")
        return None
