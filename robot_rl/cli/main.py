"""The entry point. Exit status: 0 on success, 2 on bad input, 130 when stopped, else 1."""

import json
import os
import signal
import sys

from robot_rl.core.errors import RobotRlError, Stopped

# One thread a process: the networks are small, and actor and learner must not fight for cores.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "PJRT_NPROC": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def use_one_thread() -> None:
    """Takes effect only before numpy, JAX and PyTorch are imported."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


def main() -> int:
    use_one_thread()
    signals: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        signals.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    try:
        from robot_rl.cli.arguments import parse

        call = parse(sys.argv[1:])
        outcome = call.command.run(call.run, call.settings, call.options)
        print(json.dumps(outcome.json) if call.as_json else outcome.text, flush=True)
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
        if signals:  # ctypes and extension modules turn an interrupt into errors of their own.
            return Stopped.exit_code
        raise
    return 0
