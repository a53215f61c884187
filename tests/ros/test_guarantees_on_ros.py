"""The guarantees of every rig, for `rig=fr3` with the simulator as its robot."""

import subprocess
import time

import numpy as np
import pytest

from builders import settings
from cell import Cell, arrives, shifted
from rig_guarantees import Bench, Guarantees
from robot_rl.controllers.remote_arm import RemoteArm


class BridgeBench(Bench):
    words = "rig=fr3", "rig.impedance.rate_hz=500", "rig.bridge.pause_s=60"

    def __init__(self, cell):
        self.cell, self.has_terminal = cell, True
        self.addresses = [key for key in cell.keys if key not in (*self.words, "rig=ros2_twin")]
        self._sent, self._asked = len(cell.targets()), cell.bridge.said.count("Disarmed: ")

    def open(self, *words, stop=lambda: False):
        chosen = settings(*self.cell.keys, *words)
        return RemoteArm(chosen.rig, chosen.task, stop)

    def pose(self):
        return self.cell.pose()

    def wait(self, duration_s):
        time.sleep(duration_s)

    def type(self, line):
        if line == "arm":
            self._asked += 1
            self.cell.bridge.says("Disarmed: ", self._asked)
        self.cell.bridge.type(line)

    def close_terminal(self):
        self.has_terminal = False
        self.cell.bridge.stop()
        self.cell.start_bridge(stdin=subprocess.DEVNULL)

    def count_targets(self):
        return len(self.cell.targets()) - self._sent

    def freeze(self):
        self.cell.inject("silence")


@pytest.fixture(scope="module")
def shared_cell(tmp_path_factory, domains):
    with Cell(tmp_path_factory.mktemp("cell"), next(domains)) as cell:
        yield cell.start(*BridgeBench.words)


@pytest.fixture
def bench(shared_cell):
    shared_cell.settled_pose()  # So the last test's hold has arrived.
    yield (bench := BridgeBench(shared_cell))
    shared_cell.inject("clear")
    if not bench.has_terminal:
        shared_cell.bridge.stop()
        shared_cell.start_bridge()


class TestTheBridge(Guarantees):
    def test_zero_action_holds_still_and_is_no_fault(self, bench):
        """From the start, with the controller's model 4.5 mm and 0.018 rad off the robot's."""
        bench.cell.inject("miscalibrate")
        with bench.open() as arm:
            safe = bench.engage(arm)
            start = bench.cell.settled_pose()
            bench.act(safe, np.zeros(6), 20)
            off_m, off_rad = bench.cell.settled_pose().distance_to(start)
            assert safe.fault is None and off_m < 3e-4 and off_rad < 2e-3
            arrives(arm, shifted(start, x=-0.01))  # To within half of that offset.
