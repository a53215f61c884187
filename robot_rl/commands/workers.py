"""The two child processes of `train`: started, restarted after a crash, and ended in time."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

from robot_rl.core.errors import InputError, RobotRlError, Stopped
from robot_rl.core.log import log
from robot_rl.core.stopping import CRASH_EXIT_CODE, LAUNCHER_PID_VARIABLE, restore_cursor
from robot_rl.core.terminal import Relay
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.root import Settings

_HEAD_START_S, _KILL_AFTER_S = 2.5, 4.5  # A stop must be over in 5 s.


class WorkerRefused(InputError):
    """A child refused its input, and has said why."""


class Worker:
    def __init__(
        self, name: str, run: RunDirectory, settings: Settings, relay: Relay | None = None
    ) -> None:
        self.name, self.restarts, self._max_restarts = name, 0, settings.link.restarts
        self._relay = relay
        keys = [f"console.{key}={value}" for key, value in vars(settings.console).items()]
        self._words = [name, f"run={run.path.absolute()}", *keys, "--json"]
        self._start()

    def _start(self) -> None:
        relayed = self._relay.environment if self._relay else {}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robot_rl", *self._words],
            pass_fds=[self._relay.descriptor] if self._relay else [],
            env=os.environ | relayed | {LAUNCHER_PID_VARIABLE: str(os.getpid())},
            stdin=subprocess.PIPE,  # The child stops when this closes.
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C reaches only the launcher, which stops them in order.
        )

    def has_finished(self) -> bool:
        """Restarts the worker after a crash. An error that it reported ends `train`."""
        if not (code := self.process.poll()):
            return code == 0
        if code == InputError.exit_code:
            raise WorkerRefused
        if code == Stopped.exit_code:  # At the actor's console.
            raise Stopped
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        has_crashed = code < 0 or code == CRASH_EXIT_CODE
        if not has_crashed or self.restarts == self._max_restarts:
            limit = f", after {self.restarts} restarts (link.restarts)" if has_crashed else ""
            raise RobotRlError(
                f"the {self.name} {how}{limit}. Finished episodes are kept: run the command "
                "again to resume."
            )
        self.restarts += 1
        log(f"The {self.name} {how}. Restart {self.restarts} of {self._max_restarts}.")
        self.process.communicate()
        self._start()
        return False

    def report(self) -> dict[str, Any]:
        return json.loads(self.process.communicate()[0] or "{}")


def end(workers: Iterable[Worker]) -> None:
    """Stops them in order, the actor first, so that the learner can store its last episode."""
    started_s, processes = time.monotonic(), [worker.process for worker in workers]
    for process in processes:
        process.terminate()
        process.send_signal(signal.SIGCONT)
        _wait(process, started_s + _HEAD_START_S)
    for process in processes:
        _wait(process, started_s + _KILL_AFTER_S)
        if process.returncode is None:
            process.kill()
            restore_cursor()
    for process in processes:
        process.wait()


def _wait(process: subprocess.Popen[str], until_s: float) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(max(0.0, until_s - time.monotonic()))
