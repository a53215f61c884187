"""Learning from demonstrations that are labelled by late button presses, not by the simulator.

    python benchmarks/late_calls.py RUN [KEY=VALUE ...]

A scripted operator drives through the gamepad's path, and calls each success 0.3 to 1.5 s late.
"""

from robot_rl.cli.environment import set_up_libraries

set_up_libraries()

import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

from robot_rl.commands.record import record
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageInput, PageLink
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.rollout.session import RobotSession
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.root import Settings

choose_gl_backend()

from robot_rl.envs.sim.operators import Demonstrator, NearMisser

DEMONSTRATIONS, ROBOT_MINUTES, TRIALS = 20, 6, 100
LATE_STEPS = (3, 15)


class ScriptedPage(PageLink):
    session: RobotSession

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._rng, self._orders, self._operator = np.random.default_rng(seed), [], None
        self._scripted = compose({})

    def listen(self) -> PageInput:
        session, axes = self.session, np.zeros(6)
        if session.controls.unchecked.any():
            axes += 1
        elif session.controls.paused:
            self._orders.append({"do": "resume"})
        elif session.phase == "waiting":
            axes[2], self._operator = -0.1, None
        elif session.phase == "episode" and not session.labeller.call:
            axes = self._drive(session)
        orders = {"commands": self._orders, "commands_given": len(self._orders)}
        return PageInput(time.monotonic(), None, None, axes.tolist(), **orders)

    def _drive(self, session: RobotSession) -> np.ndarray:
        truth, scripted = session.rig.truth, self._scripted
        if self._operator is None:
            role = NearMisser if session._listener.status()["wants_near_miss"] else Demonstrator
            self._operator = role(truth, scripted.task, scripted.operator.scripted, self._rng)
            self._operator.begin_episode()
            self._late_steps = self._rng.integers(*LATE_STEPS, endpoint=True)
        given = self._operator.act(None)
        self._late_steps -= truth.succeeded()
        if given.end or self._late_steps < 0:
            self._orders.append({"do": "success" if truth.succeeded() else "failure"})
        if given.action is None:  # The near miss is over.
            return np.zeros(6)
        return truth.tip().rotation.apply(given.action.reshape(2, 3)).ravel().clip(-1, 1)


def main(run: str, *pairs: str) -> None:
    keys = {"operator": "gamepad", "operator.person.dead_zone": "0"}
    keys |= {"operator.person.speed": "1", "operator.person.turn": "1"}
    settings = compose(keys | dict(pair.split("=", 1) for pair in pairs))
    page, make_session = ScriptedPage(settings.seed), RobotSession.__init__

    def make_and_keep(session: RobotSession, *arguments: object) -> None:
        make_session(session, *arguments)
        page.session = session

    # A script needs no wall clock.
    with (
        mock.patch.object(RobotSession, "__init__", make_and_keep),
        mock.patch.object(Settings, "realtime", False),
    ):
        print(record(RunDirectory(Path(run)), settings, DEMONSTRATIONS, page), flush=True)
    for words in (
        ["classifier"],
        ["train", "operator=scripted", f"robot_minutes={ROBOT_MINUTES}"],
        ["eval", f"episodes={TRIALS}"],
    ):
        subprocess.run([sys.executable, "-P", "-m", "robot_rl", *words, f"run={run}"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
