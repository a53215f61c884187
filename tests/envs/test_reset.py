import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings

from builders import FakeArm, settings, vectors
from robot_rl.controllers.safety import SafeArm, SafeArms
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import GripperState
from robot_rl.envs.reset import ResetScript, Surroundings

TASK = settings().task
LOW = Pose.from_array([0.5, 0, 0.06, 1, 0, 0, 0])


def script_for(arm, task=TASK, **around):
    safe = SafeArms([SafeArm(arm, task.limits, task.reset.start.rotation)])
    return ResetScript(task, [arm], safe, arm, Surroundings(**around))


def reset(arm, task=TASK):
    script_for(arm, task).run_once("forward", np.random.default_rng(0))


def scripted(steps, *keys):
    return settings(f"task.reset.script=[{steps}]", *keys).task


def run(script):
    script.run("forward", np.random.default_rng(0), lambda: None, is_new=False)


@hypothesis_settings(max_examples=25)
@given(vectors(0.08, 2), vectors(0.15))
def test_it_backs_straight_out_then_takes_the_short_way_inside_the_box(xy, turn):
    askew = LOW.moved(np.r_[xy, 0, turn])
    # The same pose, by the quaternion of the other sign.
    arm = FakeArm(Pose.from_array(askew.as_array() * [1, 1, 1, -1, -1, -1, -1]))
    reset(arm)
    nominal = TASK.reset.start
    path_m = np.array([target.position_m for target in arm.targets])
    assert np.abs(path_m[path_m[:, 2] < 0.099, :2] - askew.position_m[:2]).max() < 1e-9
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
    reset(arm, task)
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
    arm.wait_for_sensors = lambda: setattr(arm, "force_n", np.array([0, 0, 200.0]))
    with pytest.raises(RobotRlError, match=r"could not retract: a force of 200\.0 N"):
        reset(arm)
    assert [target is LOW for target in arm.targets] == [True, False, True]


def test_a_script_takes_its_steps_in_order():
    arm, gains = FakeArm(LOW), []
    arm.use_gains = lambda purpose: gains.append((purpose, arm.pose.position_m))
    task = scripted(
        "{do:move,to_m:[0.45,0.03,0.1]},{do:move_by,by_m:[0,-0.05,0]},{do:gains,use:task},"
        "{do:random_offset,spread_m:[0.02,0,0]},{do:wait,time_s:1},{do:gains,use:reset}"
    )
    reset(arm, task)
    purposes, places_m = zip(*gains, strict=True)
    assert purposes == ("reset", "task", "reset", "task")
    assert places_m[1] == pytest.approx([0.45, -0.02, 0.1], abs=0.003)
    shift_m = np.abs(places_m[2] - places_m[1])
    assert 0.001 < shift_m[0] <= 0.02 and shift_m[1:].max() < 1e-9
    assert sum(np.allclose(target.position_m, places_m[2]) for target in arm.targets) >= 10


def test_a_guarded_move_stops_at_the_force_and_fails_if_it_meets_nothing():
    task = scripted("{do:retract},{do:guarded_move,by_m:[0,0,-0.05],until_n:5}")
    arm = FakeArm(LOW)

    def press_on_a_floor():
        FakeArm.wait_for_sensors(arm)
        arm.force_n = np.array([0, 0, 2000 * max(0, 0.09 - arm.pose.position_m[2])])

    arm.pose, arm.wait_for_sensors = Pose(np.array([0.5, 0, 0.095]), LOW.rotation), press_on_a_floor
    reset(arm, scripted("{do:guarded_move,by_m:[0,0,-0.05],until_n:5}"))
    assert 0.084 < min(target.position_m[2] for target in arm.targets) <= 0.0875
    with pytest.raises(RobotRlError, match=r"script\[1\]\): it met nothing that resists with 5 N"):
        reset(FakeArm(LOW), task)


@pytest.mark.parametrize(("bad_looks", "asked"), [(0, 0), (1, 0), (2, 1), (4, 2)])
def test_a_failed_check_is_retried_and_then_a_person_is_asked(bad_looks, asked):
    looks, requests = iter([True] * bad_looks + [False]), []
    task = scripted("{do:start},{do:check,expect:no_success}")
    around = {"shows_success": lambda: next(looks), "ask_person": requests.append}
    run(script := script_for(FakeArm(LOW), task, **around))
    assert len(requests) == asked and script.helped == bool(asked)
    assert all("task.reset.script[1]" in request for request in requests)


def test_with_nobody_to_ask_it_does_not_carry_on():
    arm, task = FakeArm(LOW), scripted("{do:check,expect:success}")
    with pytest.raises(RobotRlError, match=r"did not see success\. Put that right"):
        run(script_for(arm, task, shows_success=lambda: False))
    assert all(target is LOW for target in arm.targets)


def test_a_step_may_ask_the_operator():
    requests = []
    task = scripted("{do:ask,text:'Lay a new part down'}")
    run(script := script_for(FakeArm(LOW), task, ask_person=requests.append))
    assert requests == ["Lay a new part down"] and script.helped


def test_the_joints_are_homed_every_so_many_resets():
    arm, homed = FakeArm(LOW), []
    script = script_for(arm, home_every_episodes=3)
    for number in range(8):
        arm.home = lambda must_stop, number=number: homed.append(number)
        run(script)
    assert homed == [3, 6]


def test_a_gripper_that_is_silent_is_never_opened():
    arm, task = (
        FakeArm(Pose.from_array([0.45, 0, 0.14, 1, 0, 0, 0])),
        settings("task=usb_pick_insert").task,
    )
    with pytest.raises(Interrupted, match="gripper does not report"):
        run(script_for(arm, task))
    assert not arm.grips


def test_a_close_that_does_not_move_the_fingers_fails():
    arm, task = FakeArm(LOW, has_gripper=True), scripted("{do:close}", "task.gripper=true")
    arm.grip = lambda closed: setattr(arm, "gripper", GripperState(1.0, closed, False))
    with pytest.raises(RobotRlError, match="stopped 100% open"):
        reset(arm, task)
    assert not arm.gripper.is_holding


def test_waiting_does_not_pull_an_arm_into_its_box():
    outside = Pose(np.array([0.5, 0.3, 0.1]), LOW.rotation)
    arm = FakeArm(outside)
    with pytest.raises(RobotRlError, match="Stop here"):
        reset(arm, scripted("{do:wait,time_s:1},{do:ask,text:'Stop here'}"))
    assert arm.pose is outside


def test_a_pause_stops_the_homing_which_is_then_done_again():
    arm, pauses, stops = FakeArm(LOW), iter([True, False]), []

    def home(must_stop):
        stops.append(must_stop())
        if stops[-1]:
            raise Interrupted("homing was stopped")

    arm.home = home
    script = script_for(arm, home_every_episodes=1, is_paused=lambda: next(pauses))
    run(script), run(script)
    assert stops == [True, False]
