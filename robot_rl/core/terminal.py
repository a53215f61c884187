"""Reads typed lines without blocking, also in a child process."""

import os
import select
import sys

_RELAY_VARIABLE = "ROBOT_RL_TERMINAL"  # The pipe's descriptor, and whether a person types.


class Terminal:
    """Reads standard input, or in a child process with a `Relay`, the parent's."""

    def __init__(self) -> None:
        self._descriptor, self._is_typed = 0, os.isatty(0)
        self.is_open = sys.stdin is not None
        if relayed := os.environ.get(_RELAY_VARIABLE):
            self._descriptor, self._is_typed = int(relayed.split()[0]), relayed.endswith("True")
        self._unfinished = b""

    def lines(self) -> list[str]:
        """Returns the lines completed since the last call, stripped and in lower case."""
        if not self.is_open or _in_background():
            return []
        if not select.select([self._descriptor], [], [], 0)[0]:
            return []
        try:
            typed = os.read(self._descriptor, 4096)
        except OSError:  # As under nohup.
            typed = b""
        self.is_open = bool(typed)
        *lines, self._unfinished = (self._unfinished + typed).split(b"\n")
        if not typed and self._unfinished and not self._is_typed:  # A pipe's last line.
            lines.append(self._unfinished)
        return [line.decode(errors="replace").strip().lower() for line in lines]

    def forget_typed(self) -> None:
        """Discards what was typed before a question. Piped input is kept: it comes in advance."""
        while self._is_typed and self.lines():
            pass


class Relay:
    """Forwards typed lines to a child process, whose standard input is used for something else."""

    def __init__(self) -> None:
        import fcntl  # Windows has none, and a Gymnasium environment needs no relay.

        self._terminal = Terminal()
        reading, writing = os.pipe()
        # With our standard input closed, the pipe could get its number, which the child needs.
        self.descriptor = fcntl.fcntl(reading, fcntl.F_DUPFD_CLOEXEC, 3)
        os.close(reading)
        os.set_blocking(writing, False)
        self._pipe = os.fdopen(writing, "wb", buffering=0)
        self.environment = {_RELAY_VARIABLE: f"{self.descriptor} {os.isatty(0)}"}

    def pass_on(self) -> None:
        for line in self._terminal.lines():
            self._pipe.write(f"{line}\n".encode())
        if not self._terminal.is_open:
            self._pipe.close()

    def close(self) -> None:
        self._pipe.close()
        os.close(self.descriptor)


def _in_background() -> bool:
    """Whether this is a background job, which would be suspended if it read its terminal."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # A pipe or a file.
        return False
