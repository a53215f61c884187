import re
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from builders import COMMAND, wait_for
from cell import CONTROLLER, arrives, drive, shifted
from robot_rl.controllers.conformance import check_arm
from robot_rl.controllers.ros_conversions import set_pose
from robot_rl.core.errors import InputError, RobotRlError


def test_it_starts_without_a_jump_and_sets_the_robot_up(cell):
    cell.start("rig.ros.franka.payload.mass_kg=0.3", bridge=False)
    start = cell.pose()
    # The inactive controller keeps this target, and would apply it on activation.
    stale, publisher = PoseStamped(), cell.node.create_publisher(PoseStamped, "target_pose", 1)
    set_pose(stale.pose, shifted(start, x=0.2))
    wait_for(lambda: publisher.get_subscription_count() == 2)
    publisher.publish(stale)
    wait_for(cell.targets)
    cell.node.destroy_publisher(publisher)
    cell.start_bridge()
    arm = cell.arm()
    assert cell.settled_pose().distance_to(start)[0] < 1e-3
    assert not arm.real and cell.is_controller_active()
    assert cell.robot.franka.payload().m == 0.3
    names = "task.k_pos_z", "task.d_rot_y", "task.error_clip.rx", "filter.target_pose"
    assert cell.parameters(*names) == pytest.approx([2000, 7, 0.1, np.exp(-0.01)])
    arm.use_gains("reset")
    assert cell.parameters(*names) == pytest.approx([3000, 7, 0.075, np.exp(-0.01)])


def test_a_full_push_settles_at_the_springs_force_and_more_than_the_limit_holds_the_arm(cell):
    bias_n = 0.5 * 9.81  # The simulator carries no payload, so this one reads as a push.
    arm = cell.start("rig.ros.franka.payload.mass_kg=0.5").arm("task.limits.force_n=32")
    on_rim = shifted(arm.read().pose, x=0.015, z=0.065)
    for depth_m in (-0.01, -0.002, 0.0):  # Gently, since an impact alone would pass this limit.
        arrives(arm, shifted(on_rim, z=depth_m))
        cell.settled_pose()
    drive(arm, shifted(on_rim, z=0.003), lambda state: state.wrench.force_n[2] > bias_n + 2)
    deep = shifted(on_rim, z=0.04)
    drive(arm, deep, lambda state: state.fault or state.wrench.force_n[2] > bias_n + 19)
    cell.settled_pose()
    assert arm.read().fault is None
    assert arm.read().wrench.force_n[2] == pytest.approx(20 + bias_n, abs=1.5)
    arm.use_gains("reset")  # These push with 30 N.
    fault = drive(arm, deep, lambda state: state.fault).fault
    assert "passed the limit of 32 N" in fault.reason and fault.terminal
    wait_for(lambda: arm.read().wrench.force_n[2] < bias_n + 2)


def test_no_target_is_sent_until_tool_frames_and_resting_wrench_agree(cell):
    cell.start("rig.bridge.call_timeout_s=5", "rig.ros.franka.payload.mass_kg=1.5")
    arm = cell.arm(engaged=False)

    def reported_height_m():
        wait_for(cell.robot.readings.controller_pose.poll)
        return cell.robot.readings.controller_pose.message.pose.position.z

    cell.set_tool(CONTROLLER, "fr3_link8")
    with pytest.raises(InputError, match="moves the tool frame fr3_link8, but pose_broadcaster"):
        arm.recover()
    cell.set_tool("pose_broadcaster", "fr3_link8")
    wait_for(lambda: reported_height_m() > 0.2)
    with pytest.raises(InputError, match=r"tool frames are 103 mm"):
        arm.recover()
    for node in (CONTROLLER, "pose_broadcaster"):
        cell.set_tool(node, "fr3_hand_tcp")
    with pytest.raises(InputError, match=r"payload were wrong by 1\.50 kg"):
        arm.recover()
    arm.command(shifted(arm.read().pose, x=0.01))
    assert cell.targets() == [] and not cell.is_controller_active()


def test_a_real_arm_moves_only_once_armed(cell, meanwhile):
    cell.start("rig=fr3", "rig.impedance.rate_hz=500", "rig.bridge.pause_s=4")

    def needs_arming(arm, because):
        held, sent = cell.settled_pose(), len(cell.targets())
        if "stood" not in because:  # The console's operator cannot lift any other.
            arm.resume()
        arm.command(shifted(held, x=0.02))
        asked = cell.bridge.said.count("Disarmed: ")
        recovery = meanwhile(arm.recover)
        cell.bridge.says("Disarmed: ", asked + 1)
        assert because in cell.bridge.said.rpartition("Disarmed: ")[2]
        assert not recovery.done() and len(cell.targets()) == sent
        cell.bridge.type("arm")
        recovery.result()
        arrives(arm, shifted(held, y=0.005))

    with cell.arm(engaged=False) as arm:
        assert arm.real
        with pytest.raises(InputError, match="fault tests are refused on a real arm"):
            check_arm(arm, faults=True)
        cell.bridge.type("arm", "Nothing is waiting")  # Consent given early does not count.
        assert not cell.is_controller_active()
        needs_arming(arm, "an actor has started")
        sent = len(cell.targets())
        with pytest.raises(InputError, match="nobody gave the bridge one"):
            arm.home()
        assert len(cell.targets()) <= sent + 1  # The last hold may have been under way.
        cell.bridge.type("", "Paused.")
        needs_arming(arm, "the operator paused")
        wait_for(lambda: arm.read().fault)
        needs_arming(arm, "the arm has stood for over 4 s")
        wait_for(lambda: arm.read().fault)
        arm.use_gains("reset")
        arm.resume()
        assert arm.read().fault is None and cell.parameters("task.k_pos_x") == [3000]
        wait_for(lambda: arm.read().fault)
        cell.bridge.type("", "Paused.")
        needs_arming(arm, "the operator paused")
    cell.bridge.type("home", "Failed: homing moves a real arm within the workcell's box")
    needs_arming(cell.arm(engaged=False), "an actor has started")


def test_the_documented_light_install_is_enough_and_a_real_arm_needs_a_terminal(cell, tmp_path):
    guide = (Path(__file__).parents[2] / "docs" / "install.md").read_text()
    line = re.search(r"pip install (.*) +# The light install", guide)[1]
    light = [Requirement(word.strip("'")).name for word in line.split()]
    full = {canonicalize_name(Requirement(line).name) for line in metadata.requires("robot-rl")}
    heavy = full - {*light, "pyyaml", "packaging", "typing-extensions"}  # Those bring these.
    owners = metadata.packages_distributions()
    barred = [name for name in owners if canonicalize_name(owners[name][0]) in heavy]
    assert {"torch", "jax", "mujoco", "cv2", "gymnasium"} <= set(barred)
    for name in barred:
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    command = ["env", f"PYTHONPATH={tmp_path}:{Path(__file__).parents[2]}", *COMMAND]
    cell.start("rig=fr3", "rig.impedance.rate_hz=500", command=command, stdin=subprocess.DEVNULL)
    with pytest.raises(RobotRlError, match="the bridge has no terminal"):
        cell.arm()
