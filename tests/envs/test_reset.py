import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings

from builders import FakeArm, settings, vectors
from robot_rl.controllers.safety import SafeArm
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.envs.reset import ResetScript

TASK = settings().task
LOW = Pose.from_array([0.5, 0, 0.06, 1, 0, 0, 0])


def reset(arm):
    script = ResetScript(TASK.reset, TASK.period_s, arm)
    safe = SafeArm(arm, TASK.limits, TASK.reset.start.rotation)
    script.retract(safe)
    retract_steps = len(arm.targets)
    script.move_to_start(safe, np.random.default_rng(0))
    return TASK.reset.start, retract_steps


@hypothesis_settings(max_examples=25)
@given(vectors(0.08, 2), vectors(0.15))
def test_it_backs_straight_out_then_takes_the_short_way_inside_the_box(xy, turn):
    askew = LOW.moved(np.r_[xy, 0, turn])
    # The same pose, by the quaternion of the other sign.
    arm = FakeArm(Pose.from_array(askew.as_array() * [1, 1, 1, -1, -1, -1, -1]))
    nominal, retract_steps = reset(arm)
    path_m = np.array([target.position_m for target in arm.targets])
    assert np.abs(path_m[:retract_steps, :2] - askew.position_m[:2]).max() < 1e-9
    assert path_m[retract_steps - 1, 2] >= 0.1
    assert np.all(path_m >= np.array(TASK.limits.low_m) - 1e-9)
    assert np.all(path_m <= np.array(TASK.limits.high_m) + 1e-9)
    turns_rad = [nominal.distance_to(pose)[1] for pose in [askew, *arm.targets]]
    assert np.all(np.diff(turns_rad) <= 1e-9)
    assert turns_rad[-1] <= TASK.reset.tolerance_rad
    off_m = np.abs(path_m[-1] - nominal.position_m) - TASK.reset.spread_m
    assert np.all(off_m <= TASK.reset.tolerance_m)


def test_it_passes_through_the_waypoints_in_order():
    points_m = [[0.56, 0.06, 0.16], [0.44, 0.06, 0.16]]
    task = settings(f"task.reset.waypoints={[[*point, 1, 0, 0, 0] for point in points_m]}").task
    arm = FakeArm(LOW)
    safe = SafeArm(arm, task.limits, task.reset.start.rotation)
    ResetScript(task.reset, task.period_s, arm).move_to_start(safe, np.random.default_rng(0))
    path_m = np.array([target.position_m for target in arm.targets])
    distances_m = np.linalg.norm(path_m[:, None] - points_m, axis=2)
    assert distances_m.min(axis=0).max() <= task.reset.tolerance_m
    assert distances_m[:, 0].argmin() < distances_m[:, 1].argmin() < len(path_m) - 1


def test_a_retract_stops_at_the_top_of_the_box():
    arm = FakeArm(Pose(np.array([0.5, 0, 0.15]), LOW.rotation))
    reset(arm)
    assert max(target.position_m[2] for target in arm.targets) <= TASK.limits.high_m[2] + 1e-9


def test_an_arm_that_does_not_arrive_is_held_and_reported():
    arm = FakeArm(LOW, stuck=True)
    with pytest.raises(RobotRlError, match="could not retract in 8 s: the tool is still 50 mm"):
        reset(arm)
    assert arm.targets[-1] is LOW


def test_a_force_fault_stops_the_reset():
    arm = FakeArm(LOW)
    arm.tick = lambda: setattr(arm, "force_n", np.array([0, 0, 200.0]))
    with pytest.raises(RobotRlError, match=r"could not retract: a force of 200\.0 N"):
        reset(arm)
    assert len(arm.targets) == 2 and arm.targets[-1] is LOW
