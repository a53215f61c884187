"""The learner gives way to the arm without starving, and says when it lags."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from builders import COMMAND, Process, wait_for
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.learner.lag import Lag

# As on a machine that gives the learning thread no time at all.
STARVED = """
import sys, threading
from robot_rl.cli.main import main
from robot_rl.learner.loop import LearnerLoop

def never_again(*details):
    print("Starved.", flush=True)
    threading.Event().wait()

setattr(LearnerLoop, sys.argv.pop(1), never_again)
sys.exit(main())
"""


class Clocks:
    time_s = cpu_s = 0.0

    def __call__(self):
        return self.time_s, self.cpu_s

    def advance(self, time_s, share):
        self.time_s += time_s
        self.cpu_s += share * time_s


def test_a_real_time_learner_lowers_only_its_learning_and_never_to_idle(tiny_run, tmp_path):
    words = [*COMMAND, "learner", f"run={tiny_run}", "pace=realtime", "steps=1000"]
    learner, own = Process(words, tmp_path / "log"), os.getpriority(os.PRIO_PROCESS, 0)
    pid = learner.popen.pid

    def policies():
        learner.has_died()
        return {t.id: os.sched_getscheduler(t.id) for t in psutil.Process(pid).threads()}

    try:
        learner.says("Resuming at")
        wait_for(lambda: set(policies().values()) != {os.SCHED_OTHER})
        found = policies()
        assert os.SCHED_IDLE not in found.values()
        assert (found[pid], os.getpriority(os.PRIO_PROCESS, pid)) == (os.SCHED_OTHER, own)
        lowered = [thread for thread, policy in found.items() if policy == os.SCHED_BATCH]
        assert {os.getpriority(os.PRIO_PROCESS, thread) for thread in lowered} == {max(own, 5)}
    finally:
        assert learner.stop() == 130


@pytest.mark.parametrize("stuck_in", ["_resume", "_serve"])
def test_a_stop_does_not_wait_for_the_learning(tiny_run, tmp_path, stuck_in):
    words = [sys.executable, "-c", STARVED, stuck_in, "learner", f"run={tiny_run}", "pace=realtime"]
    learner = Process(words, tmp_path / "log")
    try:
        learner.says("Starved.")
    finally:
        assert learner.stop() == 130
    assert load_latest_checkpoints(tiny_run / "checkpoints")["forward"].updates == 120


@pytest.mark.slow
def test_it_starts_learns_and_stops_on_a_core_that_other_work_fills(tiny_run, tmp_path):
    shutil.rmtree(tiny_run / "checkpoints")
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    other = subprocess.Popen([*pinned, sys.executable, "-c", "while True: pass"])
    words = [*pinned, *COMMAND, "learner", f"run={tiny_run}", "pace=realtime", "steps=1000"]
    learner, log = Process(words, tmp_path / "log"), tiny_run / "metrics" / "learner.jsonl"
    try:
        wait_for(lambda: learner.has_died() or (log.exists() and log.read_text()))
    finally:
        status = learner.stop()
        other.kill()
        other.wait()
    assert status == 130
    assert load_latest_checkpoints(tiny_run / "checkpoints")["forward"].updates > 0


def test_a_start_that_lacks_cpu_time_is_reported_and_a_long_one_is_not(capsys):
    for share, times in ((0.95, 0), (0.1, 2)):
        lag = Lag(10, clocks := Clocks())
        for _ in range(100):
            clocks.advance(1, share)
            lag.note_starting()
        said = capsys.readouterr().err
        assert said.count("still starting") == said.count("It gets 10% of a core") == times


def test_falling_behind_is_said_as_it_doubles_and_so_is_catching_up(capsys):
    lag = Lag(10, clocks := Clocks())
    for stored_steps in range(0, 500, 50):
        clocks.advance(5, 0.2)
        lag.note_learning(stored_steps, 0)
    lag.note_learning(450, 450)
    first, second, last = capsys.readouterr().err.splitlines()
    assert "20 s of robot time behind" in first and "It gets 20% of a core" in first
    assert "45 s of robot time behind" in second and last == "The learner has caught up."


def test_a_learner_that_works_on_the_last_long_episodes_is_not_behind(capsys):
    lag = Lag(10, Clocks())
    for stored_steps in range(0, 6000, 600):
        lag.note_learning(stored_steps, max(0, stored_steps - 1200))
    assert capsys.readouterr().err == ""
