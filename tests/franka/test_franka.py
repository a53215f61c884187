import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from franky_sim.franka_robot_protocol import MoveStatus, RobotMode

from builders import DEADLINE_S, Process, in_process, settings, wait_for
from robot_rl.controllers.franka.arm import connect_franka
from robot_rl.core.errors import InputError, Interrupted, RobotRlError

ASIDE = np.array([0.015, 0, 0, 0, 0, 0])
ACTOR = """
import sys, time, numpy as np
from robot_rl.controllers.franka.arm import connect_franka
from robot_rl.settings.compose import compose
with connect_franka(compose(dict(word.split("=", 1) for word in sys.argv[1:])).rig) as arm:
    arm.recover()
    while True:
        arm.command(arm.read().pose.moved(np.array([0.03, 0, 0, 0, 0, 0])))
        time.sleep(0.02)
"""


def recovers_once_armed(bench, arm):
    with ThreadPoolExecutor(1) as pool:
        recovery = pool.submit(arm.recover)
        wait_for(lambda: arm.awaits_arming or recovery.done())
        assert not recovery.done()
        bench.type("arm")
        recovery.result(DEADLINE_S)


def test_it_follows_under_impedance_and_works_the_hand(bench):
    with bench.open() as arm:
        safe = bench.engage(arm)
        target = bench.pose().moved(ASIDE)
        safe.command(target)
        safe.grip(True)
        assert safe.read().gripper.moving
        wait_for(lambda: not safe.read().gripper.moving)
        bench.wait(1)
        assert bench.pose().distance_to(target)[0] < 0.004  # Its joints have friction.
        assert safe.read().gripper.closed and bench.robot.hand_width < 0.005
    assert not bench.is_controlled


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_actor_leaves_the_arm_holding(bench, ending, tmp_path):
    start, words = bench.pose(), (*bench.words, "rig.franka.watchdog_s=0.2")
    actor = Process([sys.executable, "-P", "-c", ACTOR, *words], tmp_path / "log")
    try:
        actor.says("type `arm`")
        actor.type("arm")
        wait_for(lambda: bench.pose().distance_to(start)[0] > 0.03 or actor.has_died())
        actor.popen.send_signal(ending)
        at_stop = bench.pose()
        bench.wait(1.5)
        # Its last target was 30 mm ahead. A frozen actor's arm is still under the soft controller.
        assert bench.pose().distance_to(at_stop)[0] < 0.025
        assert ending == signal.SIGKILL or bench.is_controlled
    finally:
        actor.popen.kill()
    wait_for(lambda: not bench.is_controlled)


def test_a_reflex_is_cleared_only_once_the_operator_has_armed_it_again(bench):
    with bench.open() as arm:
        safe = bench.engage(arm)
        bench.stop_robot(RobotMode.kReflex, MoveStatus.kReflexAborted)
        fault = wait_for(lambda: safe.read().fault)
        assert "reflex" in fault.reason and fault.terminal
        recovers_once_armed(bench, arm)
        safe.recover()
        start = bench.pose()
        bench.act(safe, ASIDE, 5)
        assert safe.fault is None and bench.pose().distance_to(start)[0] > 0.01


def test_reflexes_may_be_cleared_alone_but_not_too_often_and_never_the_user_stop(bench):
    with bench.open("rig.franka.recoveries_per_minute=1") as arm:
        bench.engage(arm)
        bench.stop_robot(RobotMode.kUserStopped, MoveStatus.kEmergencyAborted)
        assert "user stop" in wait_for(lambda: arm.read().fault).reason
        del bench.changes["robot_mode"]
        recovers_once_armed(bench, arm)
        for recover in (arm.recover, lambda: recovers_once_armed(bench, arm)):
            bench.stop_robot(RobotMode.kReflex, MoveStatus.kReflexAborted)
            wait_for(lambda: arm.read().fault)
            recover()
            assert arm.read().fault is None


def test_the_driver_itself_stops_at_too_much_force_and_when_the_force_vanishes(bench):
    with bench.open() as arm:
        bench.engage(arm)
        for force_n, cause in ((80.0, "80.0 N passed the limit"), (0.0, "singularity")):
            bench.changes["K_F_ext_hat_K"] = 0, 0, force_n, 0, 0, 0
            assert cause in wait_for(lambda: arm.link.read().fault).reason
            bench.changes["K_F_ext_hat_K"] = 0, 0, 1.0, 0, 0, 0
            wait_for(lambda: arm.link.read().wrench.force_n[2] == 1)
            arm.link.recover()


@pytest.mark.parametrize("bench", [np.array([0.25, -0.1, -0.3, 0, 0, 0, 0.1])], indirect=True)
def test_homing_can_be_stopped_and_brings_the_elbow_back(bench):
    def from_home_rad():
        return np.abs(np.subtract(bench.state.q, settings(*bench.words).rig.franka.home_rad))

    with bench.open() as arm:
        bench.engage(arm)
        start = bench.pose()
        with pytest.raises(Interrupted):
            arm.home(lambda: bench.pose().distance_to(start)[0] > 0.005)
        bench.wait(1)
        assert bench.pose().distance_to(start)[0] < 0.015 and from_home_rad().max() > 0.15
        arm.home(threading.Event().is_set)
        assert from_home_rad().max() < 0.06


def test_a_driver_that_dies_ends_the_command_with_the_cause(bench):
    with bench.open() as arm:
        os.kill(arm.link.process.pid, signal.SIGKILL)
        with pytest.raises(RobotRlError, match="driver has ended"):
            arm.read()


def test_a_wrong_host_and_a_home_outside_the_workcell_are_named(bench):
    with pytest.raises(InputError, match=r"127\.0\.0\.2.*Check rig\.franka\.host"):
        connect_franka(settings(*bench.words, "rig.franka.host=127.0.0.2").rig).__enter__()
    with pytest.raises(InputError, match="home_rad puts the tool"):
        bench.open("rig.home_every_episodes=5", "rig.limits.high_m=[0.7,0.3,0.1]").__enter__()


def test_doctor_names_the_versions_the_kernel_and_the_missing_force(bench, monkeypatch):
    monkeypatch.setattr("platform.version", lambda: "#1 SMP PREEMPT_DYNAMIC")

    def checks(*words):
        return {each["name"]: each for each in in_process("doctor", *bench.words, *words)["checks"]}

    found = checks()
    assert found["libfranka"]["detail"].startswith("0.21") and not bench.targets
    assert found["arm"]["status"] == "warn" and "no force" in found["arm"]["detail"]
    assert checks("rig.franka.realtime=true")["real-time kernel"]["status"] == "fail"
