import signal

import numpy as np
import pytest
from scipy.optimize import least_squares

from builders import settings, wait_for
from cell import arrives
from robot_rl.controllers.fr3_kinematics import frames
from robot_rl.core.errors import InputError, Interrupted, RobotRlError
from robot_rl.core.geometry import Pose

HOME_RAD = np.array(settings("rig=fr3").rig.ros.franka.homing.joints_rad)
HOME_M = np.array([0.5, 0, 0.15])


def keys(**values):
    return [f"rig.ros.franka.homing.{key}={value}" for key, value in values.items()]


def home_at(position_m, first_joint_rad=0.0):
    """The posture that has the tool there, pointing as it does at the stock home."""
    flange = frames(HOME_RAD)[-1]
    flange[:3, 3] += position_m - HOME_M

    def miss(others_rad):
        return (frames(np.array([first_joint_rad, *others_rad]))[-1] - flange).ravel()

    return [first_joint_rad, *least_squares(miss, HOME_RAD[1:]).x.round(4).tolist()]


def test_it_retracts_first_keeps_to_its_clear_volume_and_brings_the_elbow_home(cell):
    joints_rad = home_at(HOME_M, first_joint_rad=0.2)
    cell.start(*keys(retract_m=0.02, clear_low_m=[0.25, -0.3, 0.14], joints_rad=joints_rad))
    down = cell.pose().rotation
    arm = cell.arm()
    arrives(arm, Pose(np.array([0.55, 0.05, 0.11]), down))
    with pytest.raises(InputError, match=r"its path takes the tool to .* outside the clear volume"):
        arm.home()
    assert cell.settled_pose().position_m == pytest.approx([0.55, 0.05, 0.13], abs=0.004)

    arm.close()
    cell.bridge.type("home", "The arm is home.")
    assert cell.settled_pose().position_m == pytest.approx(HOME_M, abs=0.005)
    cell.robot.readings.refresh()
    assert cell.robot.readings.joints_rad == pytest.approx(joints_rad, abs=0.05)
    assert cell.parameters("nullspace.stiffness") == [0.2]
    assert "Deactivated" not in cell.twin.said


def test_every_kind_of_stop_stops_it(cell, meanwhile):
    """The way is so long and slow that the arm is far from home whenever a stop arrives."""
    far_m = np.array([0.5, 0.28, 0.4])
    cell.start(*keys(retract_m=0.005, speed_rad_s=0.02, joints_rad=home_at(far_m, 0.3)))
    arm = cell.arm()

    def when_under_way(then):
        start_m = cell.pose().position_m
        return lambda: cell.pose().position_m[1] > start_m[1] + 0.003 and then()

    def has_stopped():
        held = cell.settled_pose()
        assert np.linalg.norm(held.position_m - far_m) > 0.1 and cell.is_controller_active()
        assert cell.targets()[-1].distance_to(held)[0] < 0.001

    def press_ctrl_c():
        raise KeyboardInterrupt

    for stop, error in [(lambda: True, Interrupted), (press_ctrl_c, KeyboardInterrupt)]:
        with pytest.raises(error):
            arm.home(when_under_way(stop))
        has_stopped()
        arm.recover()

    def after(stop, cause):
        is_under_way, homing = when_under_way(lambda: True), meanwhile(arm.home)
        wait_for(lambda: homing.done() or is_under_way())
        stop()
        with pytest.raises(RobotRlError, match=cause):
            homing.result()
        has_stopped()

    after(lambda: cell.bridge.type("", "Paused."), "the operator paused the homing")
    recovery = meanwhile(arm.recover)
    cell.bridge.says("Disarmed: the operator paused")
    cell.bridge.type("arm")
    recovery.result()
    after(lambda: cell.bridge.popen.send_signal(signal.SIGKILL), "the bridge was lost")


def test_it_gives_way_to_an_obstacle_and_heeds_the_force_limit(cell):
    bias_n = 0.5 * 9.81  # The simulator carries no payload, so this one reads as a push.
    in_the_rim = home_at(np.array([0.515, 0, 0.06]))
    cell.start(
        *keys(
            retract_m=0.005, speed_rad_s=0.05, clear_low_m=[0.25, -0.3, 0], joints_rad=in_the_rim
        ),
        "rig.ros.franka.payload.mass_kg=0.5",
    )
    with cell.arm("task.limits.force_n=32") as arm:
        arm.use_gains("reset")  # These push with 30 N.
        with pytest.raises(RobotRlError, match=r"homing was stopped: .* the limit of 32 N"):
            arm.home()
        wait_for(lambda: cell.force_n() < bias_n + 2)
    with pytest.raises(RobotRlError, match="homing is stuck"):
        cell.arm().home()
    wait_for(lambda: cell.force_n() < bias_n + 2)
    assert cell.settled_pose().position_m[2] > 0.08
