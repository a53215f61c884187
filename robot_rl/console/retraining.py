"""Runs `robot-rl classifier` for the page, one at a time, at the server's low priority."""

import os
import subprocess
import sys
import threading

from robot_rl.core.stopping import LAUNCHER_PID_VARIABLE
from robot_rl.data.run_directory import RunDirectory


class Retraining:
    def __init__(self, run: RunDirectory) -> None:
        self._run = run
        self._process: subprocess.Popen[str] | None = None
        self._lifeline = os.pipe()  # It closes when this process dies, which ends the child.
        self.status = {"state": "idle", "text": ""}

    def start(self) -> None:
        if self.status["state"] == "running":
            return
        self.status = {"state": "running", "text": ""}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robot_rl", "classifier", f"run={self._run.path}"],
            env=os.environ | {LAUNCHER_PID_VARIABLE: str(os.getpid())},
            stdin=self._lifeline[0],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=self._await_end, args=[self._process], daemon=True).start()

    def close(self) -> None:
        """Stops a training that is under way. The old classifier then stays in use."""
        if self._process:
            self._process.terminate()

    def _await_end(self, process: subprocess.Popen[str]) -> None:
        result, errors = process.communicate()
        if process.returncode == 0:
            self.status = {"state": "done", "text": result.strip()}
        else:
            cause = errors.strip().rpartition("\n")[2].removeprefix("robot-rl: ")
            self.status = {"state": "failed", "text": cause or "it was stopped."}
