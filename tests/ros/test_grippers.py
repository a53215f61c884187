import pytest

from builders import wait_for
from cell import arrives, shifted
from robot_rl.transport.ros import Latest

HAND_BY_GRIPPER_COMMAND = (
    "rig.ros.gripper.driver=gripper_command",
    "rig.ros.gripper.name=franka_gripper/gripper_action",
    "rig.ros.gripper.open_position=0.04",  # Its goals are half the gap.
    "rig.ros.gripper.closed_position=0.01",
)


@pytest.mark.parametrize("keys", [(), HAND_BY_GRIPPER_COMMAND], ids=["hand", "gripper_command"])
def test_a_gripper_opens_and_closes_and_one_that_hangs_does_not_stop_the_arm(cell, keys):
    arm = cell.start("rig.ros.gripper.timeout_s=5", *keys).arm()
    fingers = Latest(cell.node, "sensor_msgs/msg/JointState", "franka_gripper/joint_states")

    def finishes():
        wait_for(lambda: arm.read() and not arm.gripper_moving)

    for closed, gap_m in ((False, 0.08), (True, 0.02)):  # The peg is 20 mm wide.
        arm.grip(closed)
        finishes()
        assert arm.gripper_error is None
        wait_for(lambda gap_m=gap_m: fingers.poll() and sum(fingers.message.position) == gap_m)

    cell.inject("hang_gripper")
    arm.grip(False)
    assert arm.gripper_moving  # The order has been answered, and the gripper has not.
    arrives(arm, shifted(arm.read().pose, x=0.01))
    finishes()
    assert "did not finish within 5 s" in arm.gripper_error and arm.read().fault is None
    assert ("Stopped the gripper" in cell.twin.said) == (not keys)
