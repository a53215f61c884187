import dataclasses

import pytest

from builders import settings
from robot_rl.envs.sim.twin import SimRig


@pytest.fixture(scope="session")
def sim_without_cameras():
    """For tests that look at no frame. Rendering costs as much as the physics."""
    chosen = settings()
    return SimRig(dataclasses.replace(chosen.task, cameras=()), chosen.rig)
