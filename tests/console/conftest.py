import contextlib
import re

import pytest

from builders import COMMAND, Process


@pytest.fixture
def serve(tmp_path):
    """Starts a command, and gives its process, its console's host and port, and the token."""
    with contextlib.ExitStack() as stack:

        def serve(*words):
            process = Process([*COMMAND, *words], tmp_path / "log", cwd=tmp_path)
            stack.callback(lambda: (process.stop(), assert_no_traceback(process)))
            process.says("Console: ")
            return process, *re.search(r"http://(\S+)/\?token=(\S+)", process.said).groups()

        yield serve


def assert_no_traceback(process):
    assert "Traceback" not in process.said, process.said
