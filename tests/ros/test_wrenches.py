"""The controller keeps a wrench for ever, so whatever goes wrong must zero it."""

import signal

import numpy as np
import psutil
import pytest

from builders import wait_for
from cell import press_on_rim
from robot_rl.core.errors import InputError
from robot_rl.transport.ros import WRENCH, Publisher

TASK = (
    "task.wrench={force_n: 10, torque_nm: 1, speed_m_s: 0.15, speed_rad_s: 1}",
    "task.axes=[z]",
    "task.limits.low_m=[0.42,-0.08,-0.05]",
    "task.control_hz=1",  # So that a busy machine renews the wrench in time.
)


def pressing(cell, arm):
    def push():
        arm.exert(np.array([0, 0, 500.0, 0, 0, 0]))
        assert arm.read().fault is None
        return abs(cell.force_n() - 10) < 1.5

    arm.recover()
    arm.use_gains("wrench")
    wait_for(push)


def lets_go(cell):
    wait_for(lambda: abs(cell.force_n()) < 2)
    cell.settled_pose()
    assert abs(cell.force_n()) < 2


def test_a_wrench_is_clipped_and_ends_by_itself_or_when_a_process_fails(cell):
    cell.start("rig.bridge.limits.low_m=[0.25,-0.3,-0.05]")
    arm = cell.arm(*TASK)
    press_on_rim(cell, arm)  # Begin in contact. An impact may rightly trip the force limit.
    arm.hold()
    lets_go(cell)

    pressing(cell, arm)
    lets_go(cell)
    assert arm.read().fault is None

    pressing(cell, arm)
    cell.bridge.popen.send_signal(signal.SIGSTOP)
    try:
        lets_go(cell)
    finally:
        cell.bridge.popen.send_signal(signal.SIGCONT)

    pressing(cell, arm)
    [watchdog] = psutil.Process(cell.bridge.popen.pid).children()
    watchdog.kill()
    wait_for(lambda: not cell.is_controller_active())
    arm.recover()  # The controller must not come back with its last wrench.
    lets_go(cell)

    pressing(cell, arm)
    cell.bridge.popen.kill()
    lets_go(cell)


def test_the_bridge_refuses_wrenches_that_it_cannot_limit(cell):
    cell.start()
    with pytest.raises(InputError, match=r"above rig\.wrench_limits\.force_n"):
        cell.arm("task.wrench={force_n: 21, torque_nm: 1, speed_m_s: 0.1, speed_rad_s: 1}")
    with pytest.raises(InputError, match=r"wrench_gains\.damping_n_s_m is 15\.0, not 9"):
        cell.arm(TASK[0], "rig.wrench_gains.damping_n_s_m=9")
    arm = cell.arm("rig.wrench_gains=null", "rig.wrench_limits=null")  # As in an older run.
    arm.exert(np.ones(6))
    assert "the task has no wrench actions" in arm.read().fault.reason

    arm.recover()
    Publisher(cell.node, WRENCH, "target_wrench", "base", reliable=True)
    assert "another node publishes /target_wrench" in wait_for(lambda: arm.read().fault).reason
