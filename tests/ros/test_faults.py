import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile

from builders import wait_for
from cell import CONTROLLER, arrives, drive, shifted
from robot_rl.controllers.fr3_kinematics import frames
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.transport.arm_link import Client
from robot_rl.transport.arm_messages import SceneQuery


def test_bad_state_a_bad_target_and_a_hanging_service_each_hold_the_arm_and_name_the_cause(cell):
    arm = cell.start("rig.bridge.call_timeout_s=5").arm()
    start = arm.read().pose
    cell.inject("silence")
    fault = drive(arm, shifted(start, x=0.01), lambda state: state.fault).fault
    assert "state is silent on /franka_robot_state" in fault.reason and not fault.terminal
    with pytest.raises(RobotRlError, match=r"state is silent .* Check the robot's cable"):
        arm.recover()
    cell.inject("clear")
    assert cell.settled_pose().distance_to(start)[0] < 0.001  # Where it was last seen.
    assert "Cleared the error" not in cell.twin.said
    arm.recover()

    arm.command(Pose(np.array([np.nan, 0, 0.1]), start.rotation))
    assert "not a finite pose" in arm.read().fault.reason
    assert np.isfinite([target.as_array() for target in cell.targets()]).all()
    arm.recover()

    cell.inject("singularity")
    assert "reports no force at all" in wait_for(lambda: arm.read().fault).reason
    arm.recover()
    arrives(arm, shifted(start, z=-0.005))  # A reset may back it out, but no episode may go on.
    arm.move_by(np.array([0, 0, 0.02, 0, 0, 0]))
    assert "reports no force at all" in arm.read().fault.reason
    assert start.offset_to(cell.settled_pose())[2] < 0
    cell.inject("clear")
    arm.recover()

    cell.inject("hang_service")
    with pytest.raises(RobotRlError, match="set_parameters_atomically did not answer within 5 s"):
        arm.use_gains("reset")
    assert "gains are unknown" in arm.read().fault.reason
    cell.inject("clear")
    wait_for(lambda: cell.parameters("task.k_pos_x") == [3000])
    arm.recover()
    assert cell.parameters("task.k_pos_x") == [2000]


def true_flange_m(arm):
    with Client(arm.sim_address) as twin:
        return frames(twin.ask(SceneQuery(), 60).joints[:7])[-1, :3, 3]


def test_a_reflex_is_recovered_from_in_three_steps_until_the_cap(cell, meanwhile):
    arm = cell.start("rig.ros.franka.recoveries_per_minute=1").arm()
    far = shifted(arm.read().pose, x=0.07)
    arm.command(far)
    cell.inject("reflex")
    fault = wait_for(lambda: arm.read().fault)
    assert "reflex" in fault.reason and fault.terminal
    stopped_m = true_flange_m(arm)  # The last pose that was published may be older.
    arm.recover()
    steps = ["reflex", "Cleared the error", "Activated the hardware", "Activated joint_state"]
    since = cell.twin.said.partition("Stopped by")[2]
    places = [since.index(step) for step in [*steps, f"Activated {CONTROLLER}"]]
    assert places == sorted(places)
    # It has backed off to prove that it moves, and has not gone on to its old target.
    backed_off = cell.settled_pose()
    offset_m = true_flange_m(arm) - stopped_m
    assert np.abs(offset_m[:2]).max() < 0.002 and 0.001 < offset_m[2] < 0.008

    cell.inject("reflex")
    wait_for(lambda: arm.read().fault)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: after 1 recoveries in a minute")
    assert cell.twin.said.count("Cleared the error") == 1
    cell.bridge.type("arm")
    recovery.result()
    arrives(arm, backed_off)


def test_a_recovery_that_does_not_move_the_arm_goes_to_the_operator(cell, meanwhile):
    arm = cell.start("rig.ros.franka.recoveries_per_minute=2").arm()
    for fault in ("seize", "reflex"):
        cell.inject(fault)
    wait_for(lambda: arm.read().fault)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: after 2 recoveries in a minute, the arm moved 0 mm")
    cell.inject("clear")
    cell.bridge.type("arm")
    recovery.result()
    assert arm.read().fault is None


@pytest.mark.parametrize(("fault", "auto_recover"), [("user_stop", True), ("reflex", False)])
def test_only_the_operator_ends_a_user_stop_or_a_reflex_not_opted_into(
    cell, meanwhile, fault, auto_recover
):
    arm = cell.start(f"rig.ros.franka.auto_recover={auto_recover}").arm()
    cell.inject(fault)
    wait_for(lambda: arm.read().fault)
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: ")
    if fault == "user_stop":
        cell.bridge.type("arm", "Disarmed: the robot will not clear its error")
    cell.inject("clear")
    assert not cell.is_controller_active() and not recovery.done()
    assert "Cleared the error" not in cell.twin.said
    cell.bridge.type("arm")
    recovery.result()
    assert cell.is_controller_active()


def test_a_second_publisher_and_a_wrong_qos_stop_the_arm_by_name(cell):
    arm = cell.start("rig.bridge.call_timeout_s=5").arm()
    rival = cell.node.create_publisher(PoseStamped, "target_pose", 1)
    assert "another node publishes /target_pose" in wait_for(lambda: arm.read().fault).reason
    wait_for(lambda: not cell.is_controller_active())
    with pytest.raises(InputError, match="watcher also publishes /target_pose"):
        arm.recover()

    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    deaf = rclpy.create_node(CONTROLLER, context=cell.node.context, start_parameter_services=False)
    deaf.create_subscription(PoseStamped, "target_pose", lambda _: None, latched)

    def is_refused_for_qos():
        with pytest.raises(InputError) as refusal:
            arm.recover()
        return "is transient local, so it would hear no target" in str(refusal.value)

    wait_for(is_refused_for_qos)
    deaf.destroy_node()
    cell.node.destroy_publisher(rival)
    arm.recover()
    assert cell.is_controller_active()
