"""Whichever process dies or freezes, the arm stops pushing."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
from environment.isolate import namespace_prefix

from builders import COMMAND, Process, wait_for
from cell import arrives, press_on_rim, shifted

CIRCLING_ACTOR = """
import sys, time
import numpy as np
from robot_rl.settings.compose import compose
from robot_rl.controllers.remote_arm import RemoteArm

settings = compose(dict(pair.split("=", 1) for pair in sys.argv[1:]))
arm = RemoteArm(settings.rig, settings.task)
arm.recover()
start = arm.read().pose
for angle in np.arange(0, 1000, 0.2):
    arm.command(start.moved(np.array([np.cos(angle), np.sin(angle), 0, 0, 0, 0]) * 0.04))
    time.sleep(0.05)
"""


def stops_pushing(cell):
    wait_for(lambda: cell.force_n() < 2)
    held = cell.settled_pose()
    assert cell.force_n() < 2 and cell.targets()[-1].distance_to(held)[0] < 1e-3


def test_the_arm_of_a_frozen_or_killed_actor_holds_at_one_pose(cell):
    cell.start("rig.bridge.watchdog_s=2")
    for number, cause in [(signal.SIGSTOP, "sent no target for 2 s"), (signal.SIGKILL, "is gone")]:
        sent = len(cell.targets())
        actor = cell.run(sys.executable, "-c", CIRCLING_ACTOR, *cell.keys)
        wait_for(lambda a=actor, sent=sent: a.has_died() or len(cell.targets()) > sent + 20)
        actor.popen.send_signal(number)
        cell.bridge.says(f"Holding: the actor {cause}")
        actor.popen.kill()
        held, sent = cell.settled_pose(), len(cell.targets())
        assert cell.targets()[-1].distance_to(held)[0] < 1e-3
        assert cell.settled_pose().distance_to(held)[0] < 1e-3 and len(cell.targets()) == sent
    arrives(cell.arm(), shifted(held, z=0.01))  # The next actor may join.


def test_the_arm_of_a_killed_bridge_stops_pushing_and_a_new_bridge_takes_over(cell):
    arm = cell.start(start_new_session=True).arm("rig.bridge.wait_s=1000")
    press_on_rim(cell, arm)
    [watchdog] = psutil.Process(cell.bridge.popen.pid).children()
    os.killpg(cell.bridge.popen.pid, signal.SIGKILL)
    fault = wait_for(lambda: arm.read().fault)
    assert "the bridge is lost" in fault.reason and not fault.terminal
    stops_pushing(cell)
    wait_for(lambda: not cell.node.count_publishers("target_pose"))
    wait_for(lambda: not watchdog.is_running() or watchdog.status() == psutil.STATUS_ZOMBIE)

    cell.start_bridge()
    arm.recover()
    near = shifted(arm.read().pose, z=-0.02)
    arm.command(near)  # Once, so that a target which the controller drops would show.
    wait_for(lambda: cell.pose().distance_to(near)[0] < 0.002)


def test_the_bridge_and_its_watchdog_each_stop_the_arm_if_the_other_fails(cell):
    arm = cell.start("rig.bridge.watchdog_s=2").arm()
    deep = press_on_rim(cell, arm)
    cell.bridge.popen.send_signal(signal.SIGSTOP)
    try:
        stops_pushing(cell)
    finally:
        cell.bridge.popen.send_signal(signal.SIGCONT)
    arm.command(deep)
    assert arm.read().fault  # It does not go on after the thaw.
    stops_pushing(cell)

    arm.recover()
    [watchdog] = psutil.Process(cell.bridge.popen.pid).children()
    watchdog.kill()
    assert "watchdog process has failed" in wait_for(lambda: arm.read().fault).reason
    wait_for(lambda: not cell.is_controller_active())
    arm.recover()
    arrives(arm, shifted(arm.read().pose, z=-0.02))


def test_a_real_arms_bridge_keeps_off_shared_memory(tmp_path):
    """A kill could leave that locked. Discovery is not confined here, so the network must be."""
    if not (prefix := namespace_prefix()):
        pytest.skip("cannot make a network namespace")
    env = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    bridge = Process([*prefix, *COMMAND, "bridge", "rig=fr3"], tmp_path / "log", env=env)
    try:
        bridge.says("listens at")
        maps = Path(f"/proc/{bridge.popen.pid}/maps").read_text()
    finally:
        bridge.stop()
    assert "libfastrtps" in maps and "/dev/shm/fastrtps_port" not in maps
