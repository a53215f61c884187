"""A limit that only the actor was given takes effect, or the actor is refused."""

import numpy as np
import pytest

from robot_rl.core.errors import InputError


def test_an_actors_lower_speed_holds_and_its_lower_reflex_is_not_dropped(cell):
    cell.start()
    with pytest.raises(InputError, match=r"rig\.ros\.franka\.collision\.force_n is 45\.0, not"):
        cell.arm("rig.ros.franka.collision.force_n=45", engaged=False)
    arm = cell.arm("rig.bridge.limits.speed_m_s=0.02")
    start = cell.settled_pose()
    arm.move_by(np.array([0.02, 0, 0, 0, 0, 0]))
    assert 0.002 < start.distance_to(cell.settled_pose())[0] < 0.006
