"""Lines typed at a process that cannot stop to wait for them."""

import os
import select
import sys


class Terminal:
    def __init__(self) -> None:
        self.is_open = sys.stdin is not None
        self._unfinished = b""

    def lines(self) -> list[str]:
        """Those finished since the last call, stripped and in lower case."""
        if not self.is_open or _in_background() or not select.select([0], [], [], 0)[0]:
            return []
        try:
            typed = os.read(0, 4096)
        except OSError:  # As under nohup.
            typed = b""
        self.is_open = bool(typed)
        *lines, self._unfinished = (self._unfinished + typed).split(b"\n")
        return [line.decode(errors="replace").strip().lower() for line in lines]


def _in_background() -> bool:
    """A background job that reads its terminal is suspended."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # A pipe or a file.
        return False
