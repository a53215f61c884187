"""`rig=ur` against a stand-in for a UR under FZI's controller."""

import json

import numpy as np
import pytest
from control_msgs.action import GripperCommand, ParallelGripperCommand
from fake_ur import NAME, WRENCH_TOPIC, FakeUr

from builders import run_command, wait_for
from cell import arrives, drive, shifted
from robot_rl.core.errors import InputError


def start(cell, *keys, **options):
    cell.start("rig=ur", "rig.bridge.pause_s=60", *keys, twin=False)
    ur = FakeUr(cell.node.context, **options)
    cell.callback(ur.stop)
    return ur


def test_the_ur_profile_drives_fzis_controller(cell, meanwhile):
    ur = start(cell, "rig.bridge.limits.speed_m_s=1")
    arm = cell.arm(engaged=False)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: ")
    cell.bridge.type("arm")
    recovery.result()
    assert arm.real and arm.sim_address is None
    assert ur.node.get_parameter("stiffness.rot_y").value == 20

    goal = shifted(arm.read().pose, y=0.06)
    # The twist comes from the poses, along the tool's axes: here y is the base's -y.
    drive(arm, goal, lambda s: s.twist.linear_m_s[1] > 0.9 * np.linalg.norm(s.twist.linear_m_s))
    arrives(arm, goal)
    ur.felt_n = -12.0
    assert wait_for(lambda: arm.read().wrench.force_n[2]) == 12

    ur.felt_n = float("nan")
    assert "not finite" in wait_for(lambda: arm.read().fault).reason
    ur.felt_n = 0.0
    arm.recover()

    with pytest.raises(InputError, match="has no homing"):
        arm.home()

    # After a safety stop the driver restarts the controller by itself. That must not arm it.
    ur.is_active = False
    wait_for(lambda: arm.read().fault)
    ur.is_active = True
    recovery = meanwhile(arm.recover)
    cell.bridge.says(f"Disarmed: {NAME} has stopped")
    cell.bridge.type("arm")
    recovery.result()


def test_an_arm_that_would_not_give_way_or_would_be_too_fast_is_refused(cell):
    ur = start(cell, "rig.bridge.call_timeout_s=5", is_remapped=False)
    arm = cell.arm(engaged=False)
    wait_for(lambda: arm.read() and arm.state_is_fresh)
    deaf = f"{NAME} does not listen to /{WRENCH_TOPIC}"
    with pytest.raises(InputError, match=deaf):
        arm.recover()
    checks = json.loads(run_command("doctor", *cell.keys, "--json").stdout)["checks"]
    assert [check["status"] for check in checks if deaf in str(check)] == ["fail"]

    ur.remap_sensor()
    for name, value, cause in [
        ("pd_gains.trans_z.p", 0.0, "trans_z.p at 0, so the arm would hardly give way"),
        ("pd_gains.rot_x.p", 3.0, "rot_x.p at 3, so the arm would move faster"),
        ("pd_gains.trans_y.d", 0.1, "trans_y.d at 0.1, which would jerk"),
        ("solver.error_scale", 2.0, "would move faster"),
        ("solver.iterations", 0, "cannot move"),
        ("command_interfaces", ["position"], r"would move faster .* or set 0\.00556"),
        ("ik_solver", "jacobian_transpose", "whose speed cannot be checked"),
    ]:
        shipped = ur.set(name, value)
        with pytest.raises(InputError, match=cause):
            arm.recover()
        ur.set(name, shipped)
    assert cell.targets() == [] and "Disarmed" not in cell.bridge.said


@pytest.mark.parametrize("action", [GripperCommand, ParallelGripperCommand])
def test_a_robotiq_is_driven_by_either_action_and_heard_among_the_arms_joints(
    cell, meanwhile, action
):
    ur = start(cell, "rig.ros.gripper.timeout_s=20", gripper_action=action)
    arm = cell.arm("task.gripper=true", engaged=False)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: ")
    cell.bridge.type("arm")
    recovery.result()
    for closed, opening in ((True, 0.25), (False, 1.0)):
        arm.grip(closed)
        wait_for(lambda: arm.read() and not arm.gripper_moving)
        assert arm.gripper_error is None
        wait_for(lambda o=opening: arm.read().gripper.opening == pytest.approx(o, abs=0.01))
    assert ur.grips == [0.79, 0.0]
