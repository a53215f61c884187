"""The entry point. Exit status: 0 on success, 2 on bad input, 130 when stopped, else 1."""

import atexit
import gc
import io
import json
import os
import signal
import sys
import traceback
from typing import TextIO

from robot_rl.cli.environment import set_up_libraries
from robot_rl.core import stopping
from robot_rl.core.errors import RobotRlError, Stopped


def main() -> int:
    set_up_libraries()
    atexit.register(gc.freeze)  # Else collecting JAX's and PyTorch's objects delays each exit.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Escape what the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    stopping.interrupt_on_signals()
    try:
        if stopping.has_launcher():
            stopping.end_with_parent(signal.SIGTERM)
        from robot_rl.cli.arguments import parse

        results = _own_stdout() if "--json" in sys.argv[1:] else sys.stdout
        call = parse(sys.argv[1:])
        outcome = call.carry_out()
        print(json.dumps(outcome.json) if call.as_json else outcome.text, file=results, flush=True)
        if outcome.files:
            print(outcome.files, file=sys.stderr if call.as_json else sys.stdout, flush=True)
        return outcome.exit_code
    except KeyboardInterrupt:
        return Stopped.exit_code
    except BrokenPipeError:  # As with `robot-rl info | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RobotRlError, OSError) as error:
        if str(error):
            print(f"robot-rl: {error}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    except Exception:
        if stopping.signals_heard:  # Native libraries turn an interrupt into other errors.
            return Stopped.exit_code
        traceback.print_exc()
        return stopping.CRASH_EXIT_CODE if stopping.has_launcher() else 1
    return 0


def _own_stdout() -> TextIO:
    """Reserves stdout for the result. What plugins and native libraries print goes to stderr."""
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return results
