"""Detects a full or read-only disk before a write fails, and pauses the work while it is full."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from robot_rl.core.errors import InputError
from robot_rl.core.log import log

_POLL_S, _RETRY_S = 0.1, 2.0
_PROBE_BYTES = 2**16


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


class Disk:
    def __init__(self, folder: Path, min_free_mb: float) -> None:
        self._folder, self._min_free_mb = folder.absolute(), min_free_mb

    def trouble(self) -> str | None:
        """Returns a message if the disk is nearly full, and None otherwise."""
        existing = next(path for path in (self._folder, *self._folder.parents) if path.exists())
        if shutil.disk_usage(existing).free >= self._min_free_mb * 1e6:
            return None
        return (
            f"the disk of {self._folder} is nearly full, with under {self._min_free_mb:g} MB "
            "left (min_free_mb)"
        )

    def require_writable(self, *folders: Path) -> None:
        """Tries a temporary write in each folder. A full disk is left to `trouble` to report."""
        for folder in (self._folder, *folders):
            try:
                _try_writing(folder.absolute())
            except OSError as error:
                if not (is_full(error) and self.trouble()):
                    raise InputError(f"cannot write to {folder}: {error.strerror}.") from None

    def require_space(self) -> None:
        """Raises InputError if the disk is read-only or nearly full, instead of waiting."""
        self.require_writable()
        if trouble := self.trouble():
            raise InputError(f"{trouble}. Free some space, or lower min_free_mb.")

    def wait_for_space(self, stop: Callable[[], bool] = lambda: False) -> None:
        if not (trouble := self.trouble()):
            return
        log(f"Paused: {trouble}. Free some space, and it goes on.")
        while self.trouble():
            if stop():
                return
            time.sleep(_POLL_S)
        log("The disk has space again.")

    def insist(self, write: Callable[[], object], stop: Callable[[], bool]) -> None:
        """Repeats a write that found the disk full, until it succeeds or a stop is asked for."""
        has_logged = False
        while True:
            try:
                write()
                return
            except OSError as error:
                if not is_full(error) or stop():
                    raise
            if not has_logged:
                log(f"Paused: the disk of {self._folder} is full. Free some space, and it goes on.")
            has_logged, deadline_s = True, time.monotonic() + _RETRY_S
            while time.monotonic() < deadline_s and not stop():
                time.sleep(_POLL_S)


def _try_writing(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    with tempfile.TemporaryFile(dir=existing) as file:
        file.write(os.urandom(_PROBE_BYTES))
        file.flush()
        os.fsync(file.fileno())
