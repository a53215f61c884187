"""What every rig guarantees. A test module subclasses `Guarantees`, and gives it a `bench`."""

import abc
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from builders import DEADLINE_S, settings, wait_for
from robot_rl.cli.arguments import parse
from robot_rl.controllers.conformance import check_arm
from robot_rl.controllers.safety import SafeArm
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.envs.factory import open_rig
from robot_rl.rollout.loop import run_episode
from robot_rl.settings import plugins

CELL_BOX = "low_m=[0.25,-0.3,0.03]", "high_m=[0.7,0.3,0.6]"
ASIDE = np.array([0.01, 0, 0, 0, 0, 0])
STEP_S = 0.1


class NoReward:
    def begin_episode(self):
        pass

    def succeeded(self, observation):
        return False


class Still:
    version = 0

    def act(self, observation):
        return np.zeros(6)


class Bench(abc.ABC):
    """A rig, with the tool free and at rest, and the means to watch it and to upset it."""

    words: tuple[str, ...]  # Its settings, with no box for the workcell.
    addresses = ()  # The settings that reach it, where `words` lack them.
    task_words = ()  # For a task within its reach, where the default is not.
    check_options: ClassVar = {}
    is_real = True  # The simulator in this process is nobody else's, and cannot be stale.

    @abc.abstractmethod
    def open(self, *words, stop=lambda: False):
        """A context manager of the arm, as a command with these further settings gets it."""

    @abc.abstractmethod
    def pose(self):
        """Where the tool truly is."""

    @abc.abstractmethod
    def wait(self, duration_s):
        """Lets that much time pass for the arm."""

    def run_freely(self):  # noqa: B027
        """Lets its time pass with no call of `wait`."""

    def type(self, line):
        """At the terminal, once it asks."""
        raise NotImplementedError

    def close_terminal(self):
        raise NotImplementedError

    def count_targets(self):
        """How many the controller has been sent."""
        raise NotImplementedError

    def freeze(self):
        """From now on the robot's state is not renewed."""
        raise NotImplementedError

    def set_offset(self, offset_m):
        """The arm comes to rest this far from its target. Called before `open`."""
        raise NotImplementedError

    def engage(self, arm):
        """Arms it, and returns it under the task's limits."""
        with ThreadPoolExecutor(1) as pool:
            recovery = pool.submit(arm.recover)
            if self.is_real:
                self.type("arm")
            recovery.result(DEADLINE_S)
        arm.use_gains("task")
        task = settings(*self.words, *self.task_words).task
        return SafeArm(arm, task.limits, task.reset.start.rotation)

    def act(self, safe, offset, steps):
        for _ in range(steps):
            safe.move_by(offset)
            self.wait(STEP_S)
            safe.read()


class Guarantees:
    @pytest.fixture
    def real(self, bench):
        if not bench.is_real:
            pytest.skip("only for a real arm")
        return bench

    def test_it_keeps_the_promises_of_an_arm(self, bench):
        with bench.open() as arm:
            bench.engage(arm)
            check_arm(arm, bench.wait, **bench.check_options)

    def test_it_is_read_but_not_moved_until_it_is_armed(self, real):
        is_waiting, start = threading.Event(), real.pose()
        with real.open(stop=is_waiting.set) as arm, ThreadPoolExecutor(1) as pool:
            assert wait_for(lambda: arm.read().pose.distance_to(start)[0] < 0.001)
            arm.hold()
            is_waiting.clear()
            recovery = pool.submit(arm.recover)
            try:
                assert is_waiting.wait(DEADLINE_S)
                real.wait(0.5)
                assert not recovery.done() and real.count_targets() == 0
            finally:
                real.type("arm")
            recovery.result(DEADLINE_S)
            assert wait_for(real.count_targets)

    def test_with_no_terminal_it_says_so_and_does_not_move(self, real):
        real.close_terminal()
        with real.open() as arm, pytest.raises(RobotRlError, match=r"needs arming.*no terminal"):
            arm.recover()
        assert real.count_targets() == 0

    def test_enter_holds_it(self, real):
        with real.open() as arm:
            safe = real.engage(arm)
            real.type("")
            wait_for(lambda: safe.read().fault)
            held = real.pose()
            real.act(safe, ASIDE, 5)
            assert "paused" in safe.fault.reason and real.pose().distance_to(held)[0] < 0.001

    def test_it_has_one_commander_at_a_time(self, real):
        with real.open(), pytest.raises(RobotRlError, match="another"), real.open():
            pass
        with real.open() as arm:
            assert real.engage(arm).read().fault is None

    def test_a_stale_state_is_a_fault_and_holds_it(self, real):
        with real.open() as arm:
            safe = real.engage(arm)
            real.act(safe, ASIDE, 2)
            real.freeze()
            wait_for(lambda: real.act(safe, ASIDE, 1) or safe.fault)
            assert not safe.fault.terminal  # So the step is not stored.
            real.wait(0.5)
            sent = real.count_targets()
            real.act(safe, ASIDE, 3)
            assert real.count_targets() == sent

    def test_stale_frames_end_the_episode_and_are_not_stored(self, real, tmp_path, monkeypatch):
        monkeypatch.setattr(plugins, "folders", [str(Path(__file__).parent)])
        switch = tmp_path / "switch"
        custom = f"{{_target_: freezing_camera.FreezingCamera, switch: '{switch}'}}"
        camera = f"rig.cameras.wrist_front={{driver: custom, stale_s: 2, custom: {custom}}}"
        words = [w for w in (*real.addresses, *real.words) if not w.startswith("rig.cameras.")]
        words += real.task_words
        with open_rig(settings(*words, camera, "task.cameras=[wrist_front]")) as rig:
            real.engage(rig.arm)
            real.run_freely()
            env = rig.env(NoReward())
            env.reset()
            episode = run_episode(
                env, "demo", Still(), after_step=lambda n: n == 5 and switch.touch()
            )
        frames = episode.images["wrist_front"]
        assert episode.end == "fault" and "wrist_front" in episode.fault
        assert len(np.unique(frames[-2:], axis=0)) == 2

    @pytest.mark.parametrize("offset_m", [0, 0.001, 0.0049])
    def test_zero_action_holds_still_and_is_no_fault(self, bench, offset_m):
        if offset_m:
            if not bench.is_real:
                pytest.skip("its controller and its pose have one model")
            bench.set_offset(offset_m)
        with bench.open() as arm:
            safe = bench.engage(arm)
            bench.act(safe, np.zeros(6), 10)
            start = bench.pose()
            bench.act(safe, np.zeros(6), 40)
            assert safe.fault is None and bench.pose().distance_to(start)[0] < 0.0005

    def test_a_runs_limits_can_be_tightened(self, bench, tiny_run):
        tighter = "force_n=40", "leash_m=0.02", "high_m=[0.56,0.06,0.17]", "low_m=[0.44,-0.06,0.05]"
        words = [f"task.limits.{word}" for word in tighter]
        limits = parse(["eval", f"run={tiny_run}", *bench.words, *words]).settings.task.limits
        assert (limits.force_n, limits.leash_m, limits.high_m[0]) == (40, 0.02, 0.56)

    def test_it_moves_in_no_workspace_that_nobody_gave(self, real, tmp_path):
        own = tmp_path / "own.yaml"
        own.write_text("task: {name: own}")
        record = "record", f"run={tmp_path / 'run'}", "operator=keyboard", *real.words
        cell_box = [f"{settings(*real.words).rig.cell_key}.{corner}" for corner in CELL_BOX]
        for words in ([], [*cell_box, "--config", str(own)]):
            with pytest.raises(InputError, match=r"nobody gave task\.limits"):
                parse([*record, *words])
        assert parse([*record, *cell_box]).settings.rig.real
