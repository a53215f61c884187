import subprocess
import sys

import pytest

_INTERRUPTED_IN_CTYPES = """
import ctypes, signal, sys
from robot_rl.cli import arguments, main

class Argument:
    def from_param(value):
        if len(sys.argv) > 1:
            signal.raise_signal(getattr(signal, sys.argv[1]))
        raise ValueError

call = ctypes.CDLL(None).abs
call.argtypes = [Argument]
arguments.parse = call
sys.exit(main.main())
"""


@pytest.mark.parametrize(("words", "status"), [(["SIGINT"], 130), (["SIGTERM"], 130), ([], 1)])
def test_a_stop_that_lands_inside_a_native_call_is_still_a_stop(words, status):
    """As happens in OpenGL's calls. With no signal, the same error is a bug and is shown."""
    command = [sys.executable, "-P", "-c", _INTERRUPTED_IN_CTYPES, *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, status == 1)
