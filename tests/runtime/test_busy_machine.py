"""The learner gives way to the arm without starving, and says when it lags."""

import os

import psutil

from builders import COMMAND, Process, wait_for
from robot_rl.runtime.lag import Lag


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
    assert "20 s of practice behind" in first and "It gets 20% of a core" in first
    assert "45 s of practice behind" in second and last == "The learner has caught up."


def test_a_learner_that_works_on_the_last_long_episodes_is_not_behind(capsys):
    lag = Lag(10, Clocks())
    for stored_steps in range(0, 6000, 600):
        lag.note_learning(stored_steps, max(0, stored_steps - 1200))
    assert capsys.readouterr().err == ""
