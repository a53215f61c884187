"""`train`: runs a learner and an actor as two processes, and stops them together."""

import json
import os
import subprocess
import sys
import time
from typing import Any

from robot_rl.core.errors import RobotRlError, Stopped
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import LAUNCHER_PID_VARIABLE, StopRequest
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.metrics import online_steps
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.verdicts import load_verdicts
from robot_rl.envs.gl import choose_gl_backend
from robot_rl.runtime.checkpoints import load_latest_checkpoints
from robot_rl.transport.link import LearnerEnd
from robot_rl.vision.pretrained import load_pretrained, require_same_trunk

_POLL_S = 0.05
_GRACE_S = 20.0


class HalfFailed(RobotRlError):
    """A child refused its input, and has said why."""

    exit_code = 2


def check_machine(run: RunDirectory, settings: Settings) -> None:
    """Finds what would stop training, before anything is written or moved."""
    with LearnerEnd(run.link_address(settings)):
        pass
    if not settings.rig.real:
        choose_gl_backend()
    pretrained = load_pretrained(settings.vision.weights)
    if run.encoder_file.exists():
        require_same_trunk(pretrained, load_bundle(run.encoder_file))


def train(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    run.require_classifier(settings)
    with run.writing():
        check_machine(run, settings)
        if settings.task.reward.classifier:
            load_bundle(run.classifier_file)
        load_latest_checkpoints(run.checkpoints_dir)
        load_verdicts(run)
        done_steps = online_steps(EpisodeStore(run.episodes_dir).without_images(settings.task))
        run.remember(settings)
    started_s = time.monotonic()
    names = ["actor", "learner"] if done_steps < settings.budget_steps else ["learner"]
    halves: dict[str, subprocess.Popen[str]] = {}
    with StopRequest() as stop:
        try:
            for name in names:
                halves[name] = _start(name, run, settings)
            _wait(halves, stop)
        finally:
            for process in halves.values():  # The actor first: the learner stores its last episode.
                _end(process)
    reports = {name: json.loads(process.communicate()[0]) for name, process in halves.items()}
    return reports["learner"] | {
        "control_period_ms": reports.get("actor", {}).get("control_period_ms"),
        "wall_s": round(time.monotonic() - started_s, 1),
    }


def _start(name: str, run: RunDirectory, settings: Settings) -> subprocess.Popen[str]:
    keys = [f"console.{key}={value}" for key, value in vars(settings.console).items()]
    return subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-m",
            "robot_rl",
            name,
            f"run={run.path.absolute()}",
            *keys,
            "--json",
        ],
        env=os.environ | {LAUNCHER_PID_VARIABLE: str(os.getpid())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C reaches only the launcher, which stops them in order.
    )


def _wait(halves: dict[str, subprocess.Popen[str]], stop: StopRequest) -> None:
    while not stop.requested():
        codes = {name: process.poll() for name, process in halves.items()}
        for name, code in codes.items():
            if code == HalfFailed.exit_code:
                raise HalfFailed
            if code == Stopped.exit_code:  # At the actor's console.
                raise Stopped
            if code:
                raise RobotRlError(
                    f"the {name} ended with status {code}. Finished episodes are kept: "
                    "run the command again to resume."
                )
        if all(code == 0 for code in codes.values()):
            return
        time.sleep(_POLL_S)


def _end(process: subprocess.Popen[str]) -> None:
    process.terminate()
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
