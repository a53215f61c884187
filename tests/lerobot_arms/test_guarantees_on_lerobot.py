"""LeRobot's own SO-101 class on simulated servos, whose physics is the twin's."""

import dataclasses
import functools
from typing import ClassVar

import numpy as np
import pytest

from builders import settings, wait_for
from direct_rigs import CAMERAS
from feetech import GOAL, GOALS, IS_IDEAL
from rig_guarantees import ASIDE, Bench, Guarantees
from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.controllers.lerobot.servos import Servos
from robot_rl.envs import lerobot_rig


class ServoBench(Bench):
    task_words = (
        "task.reset={position_m: [0.2, 0, 0.07], quaternion_xyzw: [0, 1, 0, 0], retract_m: 0.01, "
        "spread_m: [0, 0, 0], tolerance_m: 0.005, tolerance_rad: 0.1}",
        "task.limits={low_m: [0.1, -0.1, 0.01], high_m: [0.34, 0.1, 0.08]}",
    )
    check_options: ClassVar = {"axes": ("x", "y", "z", "rz"), "within_m": 0.005, "within_rad": 0.05}

    def __init__(self, bus, robot, keyboard):
        self._bus, self._robot, self._keyboard = bus, robot, keyboard
        self.words, self._is_frozen, self.step_s = (*bus.words, *CAMERAS), False, 0
        bus.registers[:, IS_IDEAL] = False
        self.wait(1)

    def open(self, *words, stop=lambda: False):
        chosen = settings(*self.words, *words)
        return lerobot_rig.connect(chosen.rig, dataclasses.replace(chosen.task, cameras=()), stop)

    def pose(self):
        return self._robot.scene.tool()

    def wait(self, duration_s):
        robot, data = self._robot, self._robot.scene.data
        data.ctrl[:] = self._bus.angles_rad(GOAL)
        robot.advance(duration_s)
        if not self._is_frozen:
            self._bus.move(np.add.reduceat(data.qpos[:11], range(0, 11, 2)))

    def run_freely(self):
        self.step_s = 0.1

    def type(self, line):
        print(line, file=self._keyboard)

    def close_terminal(self):
        self._keyboard.close()

    def count_targets(self):
        return self._bus.get(GOALS)[0]

    def freeze(self):
        self._is_frozen = True

    def set_offset(self, offset_m):
        self._robot.scene.model.opt.gravity[2] *= 1 + offset_m / 0.009  # It sags 9 mm already.


@pytest.fixture
def bench(bus, sim, keyboard, monkeypatch):
    bench, write = ServoBench(bus, sim.robot, keyboard), Servos.write

    def write_and_wait(servos, *goals):
        write(servos, *goals)
        servos.read()  # Its answer shows that the goals have arrived.
        bench.wait(bench.step_s)

    in_its_time = functools.partial(ServoArm, now_s=lambda: sim.scene.data.time, wait=bench.wait)
    monkeypatch.setattr(lerobot_rig, "ServoArm", in_its_time)
    monkeypatch.setattr(Servos, "write", write_and_wait)
    return bench


class TestLeRobot(Guarantees):
    def test_an_arm_that_is_stuck_fast_does_not_go_on_pushing(self, bench, bus):
        with bench.open() as arm:
            safe = bench.engage(arm)
            bench.freeze()
            wait_for(lambda: bench.act(safe, ASIDE, 1) or safe.fault)
            assert np.abs(bus.angles_rad(GOAL) - bus.angles_rad())[:5].max() < 0.07
