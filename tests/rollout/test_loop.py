import dataclasses

import numpy as np
import pytest

from builders import FakeArm, settings
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Fault, Frame
from robot_rl.envs.rig import Rig
from robot_rl.rollout.loop import run_episode

TASK = settings("task.image_size_px=32", "task.cameras=[wrist]").task


class Cell(FakeArm):
    """An arm that fails after so many ticks, and a camera whose pixels count them."""

    real, version = False, 0

    def __init__(self):
        super().__init__(Pose.from_array([0.5, 0, 0.1, 1, 0, 0, 0]))
        self.ticks, self.fails_at, self.fault, self.recoveries = 0, np.inf, None, 0
        self.env = Rig(TASK, [self], {"wrist": Camera(self)}, self).env(self)

    def fail_in(self, ticks, fault=None):
        """With no fault, it is the camera that fails."""
        self.fails_at, self.fault = self.ticks + ticks, fault

    def wait_for_sensors(self):
        super().wait_for_sensors()
        self.ticks += 1

    def read(self):
        fault = self.fault if self.ticks >= self.fails_at else None
        return dataclasses.replace(super().read(), fault=fault)

    def recover(self):
        self.recoveries += 1
        self.fails_at = self.ticks + 1 if self.fault else np.inf

    def begin_episode(self):
        pass

    def succeeded(self, observation):
        return False

    def act(self, observation):
        return np.full(6, 0.1, np.float32)


class Camera:
    def __init__(self, cell):
        self._cell = cell

    def recover(self):
        pass

    def read(self):
        cell = self._cell
        if cell.ticks >= cell.fails_at and not cell.fault:
            raise Interrupted("the frame is stale")
        return Frame(np.full((32, 32, 3), cell.ticks, np.uint8), cell.ticks)


@pytest.mark.parametrize(
    ("fault", "steps"),
    [(None, 3), (Fault("the state is stale"), 3), (Fault("a reflex", terminal=True), 4)],
)
def test_a_stale_reading_holds_the_arm_and_its_step_is_not_stored(fault, steps):
    cell = Cell()
    cell.env.reset()
    first = cell.ticks
    cell.fail_in(4, fault)
    episode = run_episode(cell.env, "online", cell)
    assert (episode.end, episode.steps, episode.is_terminal) == ("fault", steps, steps == 4)
    assert episode.fault == (fault.reason if fault else "the frame is stale")
    assert list(episode.images["wrist"][:, 0, 0, 0]) == list(range(first, first + steps + 1))
    assert cell.ticks == first + 4 and cell.targets[-1] is cell.pose


def test_an_interrupted_first_step_gives_no_episode():
    cell = Cell()
    cell.env.reset()
    cell.fail_in(1)
    assert run_episode(cell.env, "online", cell) is None


@pytest.mark.parametrize(("terminal", "tries"), [(False, 5), (True, 2)])
def test_a_reset_tries_again_but_not_for_ever(terminal, tries):
    cell = Cell()
    cell.fail_in(1, Fault("trouble", terminal))
    with pytest.raises(RobotRlError, match="the reset could not retract: trouble") as raised:
        cell.env.reset()
    assert cell.recoveries == tries and ("Put that right" in str(raised.value)) == terminal
