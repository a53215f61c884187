"""Lines typed at a process that cannot stop to wait for them."""

import fcntl
import os
import select
import sys

_RELAY_VARIABLE = "ROBOT_RL_TERMINAL"  # The pipe's descriptor, and whether a person types.


class Terminal:
    """Standard input, or in a child that has a `Relay`, its parent's."""

    def __init__(self) -> None:
        self._descriptor, self._is_typed = 0, os.isatty(0)
        self.is_open = sys.stdin is not None
        if relayed := os.environ.get(_RELAY_VARIABLE):
            self._descriptor, self._is_typed = int(relayed.split()[0]), relayed.endswith("True")
        self._unfinished = b""

    def lines(self) -> list[str]:
        """Those finished since the last call, stripped and in lower case."""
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
        """What a person typed before a question is no answer. A pipe cannot wait to be asked."""
        while self._is_typed and self.lines():
            pass


class Relay:
    """Hands lines on to a child, whose own standard input is taken."""

    def __init__(self) -> None:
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
    """A background job that reads its terminal is suspended."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # A pipe or a file.
        return False
