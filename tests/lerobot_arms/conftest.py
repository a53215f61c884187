import contextlib

import pytest
from lerobot.motors import SerialMotorsBus

from builders import settings
from direct_rigs import EXAMPLE, standard_input
from feetech import Bus
from robot_rl.envs.factory import simulator
from robot_rl.envs.sim.so101.cube_lift import HOME_RAD
from robot_rl.settings import plugins

SerialMotorsBus.default_timeout = 60_000  # In ms. On a busy machine, the servos answer late.
RIG = (
    "rig=lerobot",
    "rig.lerobot.urdf=so101",
    "rig.lerobot.units=degrees",
    "rig.lerobot.gripper={joint: gripper, open_position: 45, closed_position: 0}",
)


@pytest.fixture
def bus(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "folders", [str(EXAMPLE)])  # For its cameras.
    with contextlib.closing(Bus(tmp_path / "follower", HOME_RAD)) as bus:
        bus.words = *RIG, f"rig.lerobot.robot={{type: so101_follower, {bus.keys}}}"
        yield bus


@pytest.fixture
def keyboard():
    with standard_input() as keyboard:
        yield keyboard


@pytest.fixture
def sim():
    chosen = settings("task=cube_lift", "rig=so101_twin")
    return simulator(chosen.task, chosen.rig)
