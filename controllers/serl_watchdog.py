"""A process that holds SERL's arm at its measured pose if the command that drove it is killed."""

import json
import subprocess
import sys

from robot_rl.core.errors import RobotRlError
from robot_rl.transport.http_calls import post


class SerlWatchdog:
    def __init__(self, url: str, timeout_s: float) -> None:
        self._words = [sys.executable, "-P", "-m", __name__, url, str(timeout_s)]
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self) -> None:
        """Starts the process if need be. Called with each target, so never for an unarmed arm."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                self._words,
                stdin=subprocess.PIPE,  # It acts when this closes.
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # So that signals to the command's process group miss it.
            )

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _hold_when_orphaned(url: str, timeout_s: float) -> None:
    sys.stdin.read()
    try:
        pose = json.loads(post(url, "getpos", None, timeout_s))["pose"]
        post(url, "pose", {"arr": pose}, timeout_s)
    except (RobotRlError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"robot-rl was killed, and the arm could not be held: {error}")


if __name__ == "__main__":
    _hold_when_orphaned(sys.argv[1], float(sys.argv[2]))
