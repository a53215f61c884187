"""What the bridge does about crisp's caps on stiffness, and the torque that it keeps."""

import numpy as np
import pytest

from builders import wait_for
from cell import press_on_rim
from robot_rl.core.errors import InputError
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import SceneQuery

CAPS = "variable_max_stiffness.translational", "variable_max_stiffness.rotational"


def test_the_caps_follow_the_gains_and_an_old_torque_is_not_played_out(cell, capsys):
    cell.start("rig.impedance.torque_rate_nm_s=100")  # So an old push would last 0.1 s.
    older = "rig.reset_gains.stiffness_nm_rad=150", "rig.reset_gains.error_clip_rad=0.05"
    arm = cell.arm(*older)
    assert "Resets use 100, and an error clip of 0.075 rad" in capsys.readouterr().err
    assert cell.parameters(*CAPS, "task.k_rot_z") == [2000, 75, 75]
    arm.use_gains("reset")
    assert cell.parameters(*CAPS, "task.k_rot_z", "task.error_clip.rz") == [3000, 100, 100, 0.075]

    arm.use_gains("task")
    press_on_rim(cell, arm)
    cell.settled_pose()
    cell.inject("reflex")
    wait_for(lambda: arm.read().fault)
    with Client(arm.sim_address) as twin:  # The socket is taken away meanwhile.
        fixtures = twin.ask(SceneQuery(), 60).fixtures + np.array([0, 0.2, 0, 0, 0, 0, 0])
        twin.ask(SceneQuery(fixtures), 60)
    poses = cell.listen(cell.robot.readings.pose.topic)
    arm.recover()
    heights_m = [pose.position_m[2] for pose in poses()]
    assert min(heights_m) > heights_m[0] - 0.001


def test_a_task_stiffness_that_it_cannot_give_is_refused_before_any_target(cell):
    cell.start("rig.impedance.stiffness_nm_rad=150")
    with pytest.raises(InputError, match=r"stiffness_nm_rad is 150, .* gives at most 100"):
        cell.arm()
    assert cell.targets() == [] and not cell.is_controller_active()
