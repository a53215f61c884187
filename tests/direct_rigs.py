"""The simulator as each rig that has no bridge, and a terminal to arm it at."""

import contextlib
import os
from pathlib import Path
from typing import ClassVar

import numpy as np

from builders import settings
from franka_server import FrankaServer
from rig_guarantees import CELL_BOX, Bench
from robot_rl.controllers.direct_arm import connect
from robot_rl.core.geometry import Pose

EXAMPLE = Path(__file__).parents[1] / "examples" / "press_button"
_CAMERA = "{driver:custom,custom:{_target_:cell_parts.MyCamera,serial:1},stale_s:60}"
CAMERAS = (
    *(f"rig.cameras.wrist_{side}={_CAMERA}" for side in ("front", "back")),
    f"code={EXAMPLE}",
)
RIG = settings().rig
BOX = tuple(f"rig.limits.{corner}" for corner in CELL_BOX)


@contextlib.contextmanager
def standard_input(make=os.pipe):
    """Yields the file that feeds this process's."""
    (reading, writing), before = make(), os.dup(0)
    os.dup2(reading, 0)
    try:
        with os.fdopen(writing, "w", buffering=1) as keyboard:
            yield keyboard
    finally:
        os.dup2(before, 0)
        os.close(before)
        os.close(reading)


class Robot:
    """The simulator's arm with a steady offset. With each target, `step_s` passes."""

    def __init__(self, arm):
        self._arm, self.offset_m, self.targets, self.step_s = arm, np.zeros(3), [], 0.1
        self._is_holding = True

    def __getattr__(self, name):
        return getattr(self._arm, name)

    def command(self, target):
        self.targets.append(target)
        self._arm.command(Pose(target.position_m + self.offset_m, target.rotation))
        self._arm.advance(self.step_s)
        self._is_holding = False

    def hold(self):
        if not self._is_holding:
            self.command(self._arm.read().pose)
        self._is_holding = True


class OwnArm:
    """What `rig.arm` names."""

    by_serial: ClassVar = {}

    def __init__(self, serial):
        self._bench = self.by_serial[str(serial)]

    def read(self):
        return self._bench.frozen or self._bench.robot.read()

    def command(self, target):
        self._bench.robot.command(target)

    def hold(self):
        self._bench.robot.hold()

    def recover(self):
        pass

    def use_gains(self, purpose):
        self._bench.robot.set_gains(RIG.gains(purpose))


class SimBench(Bench):
    words, is_real = (), False

    def __init__(self, twin):
        self.robot = twin.arm

    def open(self, *words, stop=None):
        return contextlib.nullcontext(self.robot)

    def pose(self):
        return self.robot.read().pose

    def wait(self, duration_s):
        self.robot.advance(duration_s)


class DirectBench(SimBench):
    is_real = True

    def __init__(self, twin, keyboard):
        self.robot, self._keyboard = Robot(twin.arm), keyboard

    def open(self, *words, stop=lambda: False):
        return connect(settings(*self.words, *words).rig, stop)

    def engage(self, arm):
        safe = super().engage(arm)
        self.robot.step_s = 0
        return safe

    def run_freely(self):
        self.robot.step_s = 0.1

    def type(self, line):
        print(line, file=self._keyboard)

    def close_terminal(self):
        self._keyboard.close()

    def count_targets(self):
        return len(self.robot.targets)

    def set_offset(self, offset_m):
        self.robot.offset_m = np.array([0, offset_m, 0])


class CustomBench(DirectBench):
    def __init__(self, twin, keyboard):
        super().__init__(twin, keyboard)
        self.frozen, serial = None, str(os.getpid())  # The lock is the whole machine's.
        OwnArm.by_serial[serial] = self
        arm = f"rig.arm={{_target_:direct_rigs.OwnArm,serial:{serial}}}"
        self.words = "rig=custom", arm, *CAMERAS

    def freeze(self):
        self.frozen = self.robot.read()


class SerlBench(DirectBench):
    def __init__(self, twin, keyboard):
        super().__init__(twin, keyboard)
        self.server = FrankaServer(self.robot, RIG.impedance)
        url = f"rig.server.url={self.server.url}"
        self.words = "rig=serl_http", url, "rig.server.timeout_s=60", *CAMERAS

    def freeze(self):
        self.server.frozen = self.server.state()


@contextlib.contextmanager
def open_bench(name, twin):
    twin.restart()
    with contextlib.ExitStack() as stack:
        stack.callback(twin.arm.set_gains, RIG.impedance)
        if name == "twin":
            yield SimBench(twin)
            return
        kind = {"custom": CustomBench, "serl_http": SerlBench}[name]
        bench = kind(twin, stack.enter_context(standard_input()))
        if name == "serl_http":
            stack.enter_context(bench.server)
        yield bench
