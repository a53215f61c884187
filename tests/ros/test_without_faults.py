"""Tests that inject no fault, and so share one simulator and one bridge."""

import re
import shutil

import numpy as np
import pytest

from builders import COMMAND, settings, wait_for
from cell import Cell, arrives, drive
from robot_rl.controllers.conformance import check_arm
from robot_rl.core.errors import InputError
from robot_rl.transport.keys import make_keys

LIMITS = settings().task.limits


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    make_keys(folder := tmp_path_factory.mktemp("keys"), "client")
    return folder


@pytest.fixture(scope="module")
def shared_cell(tmp_path_factory, domains, keys):
    with Cell(tmp_path_factory.mktemp("cell"), next(domains)) as cell:
        yield cell.start(f"rig.bridge.keys={keys}", "rig.bridge.limits.speed_m_s=0.1")


@pytest.fixture
def cell(shared_cell):
    """Each test gets a free bridge, and the arm where it was before."""
    start = shared_cell.settled_pose()
    yield shared_cell
    shared_cell.actors.close()
    with shared_cell.arm() as arm:
        drive(arm, start, lambda state: state.fault or state.pose.distance_to(start)[1] < 0.01)
        arrives(arm, start)


def test_the_arm_conforms_through_ros_and_a_link_with_keys(cell, keys, tmp_path):
    with cell.arm() as arm:
        check_arm(arm, faults=True)
    make_keys(tmp_path / "other", "client")
    shutil.copy(keys / "server.key", tmp_path / "other")
    with pytest.raises(InputError, match="does not know this machine's key"):
        cell.arm(f"rig.bridge.keys={tmp_path / 'other'}")


def test_an_actors_lower_speed_holds_and_its_lower_reflex_is_not_dropped(cell):
    """A limit that only the actor was given takes effect, or the actor is refused."""
    with pytest.raises(InputError, match=r"rig\.ros\.franka\.collision\.force_n is 45\.0, not"):
        cell.arm("rig.ros.franka.collision.force_n=45", engaged=False)
    arm = cell.arm("rig.bridge.limits.speed_m_s=0.02")
    start = cell.settled_pose()
    arm.move_by(np.array([0.02, 0, 0, 0, 0, 0]))
    assert 0.002 < start.distance_to(cell.settled_pose())[0] < 0.006


def test_a_second_simulator_is_refused(cell):
    for _ in range(5):  # It listens for a fixed time, which discovery on a busy machine can exceed.
        second = cell.run(*COMMAND, "twin", *cell.keys)
        wait_for(lambda s=second: s.popen.poll() is not None or "The simulator is an FR3" in s.said)
        if second.popen.poll() is not None:
            break
        second.stop()
    assert second.popen.returncode == 2 and "another simulator is already on" in second.said


def test_no_target_passes_the_limits_and_one_actor_commands(cell):
    for key, cause in [
        ("task.limits.force_n=90", "task.limits.force_n is 90.0, beyond"),
        ("task.limits.low_m=[0.1,-0.08,0.04]", "task.limits.low_m"),
        ("rig.impedance.stiffness_n_m=1000", "stiffness_n_m is 2000.0, not 1000.0"),
    ]:
        with pytest.raises(InputError, match=re.escape(cause)):
            cell.arm(key)
    arm = cell.arm()
    with pytest.raises(InputError, match="another actor commands the arm"):
        cell.arm()
    start = arm.read().pose
    far = start.moved(np.array([1, 0, 0, 0, 0, 1.5]))
    arm.command(far)
    wait_for(lambda: cell.targets()[-1].distance_to(start)[0] > 0.01)
    # At 0.1 m/s the leash is shorter than the task's 35 mm.
    assert cell.targets()[-1].distance_to(start) == pytest.approx((0.0237, 0.2), abs=1e-3)
    drive(
        arm, far, lambda state: state.fault or state.pose.position_m[0] > LIMITS.high_m[0] - 0.002
    )
    assert arm.read().fault is None
    # What is published includes the correction for the controller's model.
    furthest_m = max(t.position_m[0] for t in cell.targets())
    assert furthest_m == pytest.approx(LIMITS.high_m[0], abs=1e-4)
    assert max(t.distance_to(start)[1] for t in cell.targets()) == pytest.approx(0.35, abs=1e-3)
