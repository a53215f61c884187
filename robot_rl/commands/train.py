"""`train`: runs a learner and an actor as two processes, and stops them together."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

from robot_rl.core.errors import InputError, RobotRlError, Stopped
from robot_rl.core.log import log
from robot_rl.core.stopping import (
    CRASH_EXIT_CODE,
    LAUNCHER_PID_VARIABLE,
    StopRequest,
    restore_cursor,
)
from robot_rl.core.terminal import Relay
from robot_rl.data.disk import Disk
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import require_mapped
from robot_rl.data.labels import load_labels
from robot_rl.data.metrics import online_steps
from robot_rl.data.model_files import restore_models
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.vision.pretrained import load_backbone, require_same_backbone

_POLL_S = 0.05
_CLOSING_S = 10.0  # For the actor to close its rig, once the learner has finished.
_CHECK_EVERY_S = 5.0
_HEAD_START_S, _KILL_AFTER_S = 2.5, 4.5  # A stop must be over in 5 s.


def check_machine(run: RunDirectory, settings: Settings) -> None:
    """Finds what would stop training, before anything is written or moved."""
    for kind in (LearnerEnd, ActorEnd):
        kind(run.link_address(settings), settings.link.keys).close()
    if not settings.rig.real:
        choose_gl_backend()
    pretrained = load_backbone(settings.vision)
    restore_models(run)
    if run.encoder_file.exists():
        require_same_backbone(pretrained, load_state_dict(run.encoder_file))


def train(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    require_mapped(run, settings)
    run.require_classifier(settings)
    Disk(run.path, settings.min_free_mb).wait_for_space()
    with run.writing():
        recover_run(run)
        check_machine(run, settings)
        if settings.task.reward.classifier:
            load_state_dict(run.classifier_file)
        load_labels(run)
        needs_actor = _has_budget(run, settings)
        run.remember(settings)
    started_s, actor = time.monotonic(), None
    workers: list[Worker] = []
    with StopRequest() as stop, contextlib.ExitStack() as stack:
        # An arm with no bridge is armed and paused at this terminal.
        is_direct = settings.rig.real and not settings.rig.bridge
        relay = stack.enter_context(contextlib.closing(Relay())) if is_direct else None
        try:
            if needs_actor:
                workers.append(actor := Worker("actor", run, settings, relay))
            workers.append(learner := Worker("learner", run, settings))
            checked_s = time.monotonic()
            while not (stop.requested() or learner.has_finished()):
                if relay:
                    relay.pass_on()
                is_idle = actor is None or actor.has_finished()
                if is_idle and time.monotonic() - checked_s > _CHECK_EVERY_S:
                    checked_s = time.monotonic()
                    if _has_budget(run, settings):  # The learner has quarantined an episode.
                        workers.insert(0, actor := Worker("actor", run, settings, relay))
                time.sleep(_POLL_S)
            deadline_s = time.monotonic() + _CLOSING_S
            while actor and actor.process.poll() is None and time.monotonic() < deadline_s:
                if stop.requested():
                    break
                time.sleep(_POLL_S)
        finally:
            _stop_workers(workers)
    return learner.report() | {
        "control_period_ms": actor.report().get("control_period_ms") if actor else None,
        "restarts": sum(worker.restarts for worker in workers),
        "wall_s": round(time.monotonic() - started_s, 1),
    }


def _has_budget(run: RunDirectory, settings: Settings) -> bool:
    return online_steps(EpisodeStore(run.episodes_dir).summaries()) < settings.budget_steps


class Worker:
    """The actor or the learner, as a child process that is restarted after a crash."""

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
            raise InputError  # With no message, since the worker has said why.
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


def _stop_workers(workers: list[Worker]) -> None:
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
