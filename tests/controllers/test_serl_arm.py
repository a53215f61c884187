import contextlib
import time
from types import SimpleNamespace

import numpy as np
import pytest

from builders import in_process, robot_rl, settings, wait_for
from direct_rigs import BOX, CAMERAS, RIG, standard_input
from franka_server import FrankaHand, FrankaServer, Robotiq
from robot_rl.controllers.conformance import check_arm
from robot_rl.controllers.direct_arm import connect
from robot_rl.controllers.serl_arm import SerlArm
from robot_rl.core.errors import InputError

ASIDE = np.array([0.02, 0, 0, 0, 0, 0])


@pytest.fixture
def server(twin):
    twin.restart()
    with FrankaServer(twin.arm, RIG.impedance) as server:
        yield server
    twin.arm.set_gains(RIG.impedance)
    assert not {route for route, _ in server.calls} & {"clearerr", "jointreset", "startimp"}


def keys(server):
    return "rig=serl_http", f"rig.server.url={server.url}", "rig.server.timeout_s=60"


def rig(server, *words):
    return settings(*keys(server), *words).rig


def targets(server):
    return [np.array(body["arr"]) for route, body in server.calls if route == "pose"]


def test_it_conforms_and_gives_the_server_serls_gains(server):
    arm = SerlArm(rig(server, "rig.server.stuck_s=0.001"))
    arm.real = False
    check_arm(arm, server.advance, faults=True)
    sent = next(body for route, body in server.calls if route == "update_param")
    assert len(sent) == 19 and sent["translational_Ki"] == 0
    assert (sent["rotational_stiffness"], sent["rotational_clip_neg_y"]) == (150, 0.05)


def test_an_arm_that_ignores_its_targets_is_a_fault_that_a_person_must_clear(server):
    arm = SerlArm(rig(server, "rig.server.stuck_s=0.001"))
    server.has_reflex = True
    for _ in range(20):
        arm.command(arm.read().pose.moved(ASIDE))
        server.advance(0.1)
        time.sleep(0.001)
    assert arm.read().fault.terminal and "only then clear" in arm.read().fault.reason
    assert 8 <= len(targets(server)) <= 9
    assert targets(server)[-1][:3] == pytest.approx(arm.read().pose.position_m, abs=3e-4)


def dribble(handler):
    with contextlib.suppress(OSError):
        while True:
            handler.wfile.write(b"H")
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda handler: handler.rfile.read(1), "did not answer in 0.5 s"),
        (dribble, "did not answer in 0.5 s"),
        (lambda handler: handler.send(500, "oops"), "answered 500"),
        (lambda handler: handler.send(200, "<html>"), "gave no state"),
        (lambda handler: handler.send(200, '{"pose": [NaN]}'), "gave no state"),
    ],
)
def test_a_server_in_trouble_is_a_fault_and_no_target_follows_until_recovery(server, reply, cause):
    arm = SerlArm(rig(server))
    start, patient = arm.read().pose, arm._server
    if "did not answer" in cause:
        arm._server = rig(server, "rig.server.timeout_s=0.5").server
    server.reply_with = reply
    assert cause in arm.read().fault.reason
    server.reply_with, arm._server = None, patient
    arm.command(start.moved(ASIDE))
    assert arm.read().fault and not targets(server)
    arm.recover()
    assert not arm.read().fault and targets(server)[0][:3] == pytest.approx(start.position_m)


def test_the_workcells_speed_shortens_the_leash_and_overspeed_holds(server):
    with standard_input() as keyboard, connect(rig(server, "rig.limits.speed_m_s=0.05")) as arm:
        print("arm", file=keyboard)
        arm.recover()
        start = arm.read().pose
        arm.command(start.moved(10 * ASIDE))
        reach_m = np.linalg.norm(targets(server)[-1][:3] - start.position_m)
        assert reach_m == pytest.approx(0.05 * (0.2 + 110 / 3000))
        server.frozen = server.state() | {"vel": [0.11, 0, 0, 0, 0, 0]}
        assert "far over the limit" in arm.read().fault.reason
        arm.command(start.moved(ASIDE))
        assert targets(server)[-1][:3] == pytest.approx(start.position_m)


def test_a_robot_that_stops_reporting_force_is_a_fault(server):
    arm = SerlArm(rig(server))
    server.frozen = server.state() | {"force": [0, 0, 0], "torque": [0, 0, 0]}
    assert "no force at all" in arm.read().fault.reason


def test_the_gripper_in_the_servers_units(server):
    words = "rig.server.open_position=0", "rig.server.closed_position=255"
    server.gripper = SimpleNamespace(position=204, open=lambda: None)  # The first SERL's Robotiq.
    arm = SerlArm(rig(server, *words, "rig.server.gripper_travel_s=60"))
    assert vars(arm.read().gripper) == {"opening": 0.2, "closed": True, "moving": False}
    arm.grip(False)
    assert ("open_gripper", {}) in server.calls
    assert arm.read().gripper.moving and not arm.read().gripper.closed


def gripped(arm, closed):
    arm.grip(closed)
    return wait_for(lambda: not (gripper := arm.read().gripper).moving and gripper)


def gripper_calls(server):
    return [route.removesuffix("_gripper") for route, _ in server.calls if "gripper" in route]


@pytest.mark.parametrize(
    ("make", "starts_closed", "holds"),
    [
        (Robotiq, False, False),
        (lambda: Robotiq(3, part_register=200), False, True),  # As activation leaves it.
        (lambda: Robotiq(204, part_register=204), True, True),
        (lambda: Robotiq(230), True, False),
        (lambda: Robotiq(255, part_register=255), True, False),
        (FrankaHand, False, False),
        (lambda: FrankaHand(0.0), True, False),
        (lambda: FrankaHand(0.025, part_m=0.025), True, True),  # It reads as an open Robotiq does.
        (lambda: FrankaHand(0.016, part_m=0.016, was_told_to_close=True), True, True),
        (lambda: FrankaHand(part_m=0.02, was_told_to_close=True), False, True),  # Opened from Desk.
    ],
)
def test_each_gripper_works_from_wherever_it_was_left(server, make, starts_closed, holds):
    server.gripper = make()
    arm = SerlArm(rig(server, "rig.server.gripper_travel_s=0.01"))
    assert arm.read().gripper.closed == starts_closed
    for closed in (not starts_closed, starts_closed, not starts_closed):
        gripper = gripped(arm, closed)
        assert (gripper.closed, gripper.is_holding) == (closed, closed and holds)
        assert gripper.opening < 0.6 if closed else gripper.opening == pytest.approx(1)


@pytest.mark.parametrize(
    ("was_told_to_close", "calls"), [(True, ["open"]), (False, ["open", "close", "open"])]
)
def test_a_hand_is_closed_in_order_to_open_it_only_if_it_must_be(server, was_told_to_close, calls):
    server.gripper = FrankaHand(0.02, 0.02, was_told_to_close)
    gripped(SerlArm(rig(server, "rig.server.gripper_travel_s=0.01")), False)
    assert gripper_calls(server) == calls


def test_a_server_without_a_gripper_is_read_and_driven(server):
    server.gripper = None
    arm = SerlArm(rig(server))
    assert arm.read().gripper is None
    arm.command(target := arm.read().pose.moved(ASIDE))
    server.advance(1.5)
    assert arm.read().pose.distance_to(target)[0] < 0.002 and not arm.read().fault
    assert [route for route, _ in server.calls].count("getstate") == 1


@pytest.mark.parametrize(
    ("key", "maximum"),
    [
        ("impedance.stiffness_nm_rad", 150),
        ("reset_gains.stiffness_nm_rad", 150),
        ("impedance.damping_n_s_m", 400),
        ("reset_gains.damping_nm_s_rad", 30),
        ("impedance.error_clip_rad", 0.2),
        ("impedance.nullspace_stiffness_nm_rad", 100),
    ],
)
def test_a_gain_that_the_server_would_clamp_is_refused(server, key, maximum):
    with pytest.raises(InputError, match=rf"rig\.{key} is .* at most {maximum}\b"):
        SerlArm(rig(server, f"rig.{key}={maximum * 1.01}"))
    assert not server.calls
    arm = SerlArm(rig(server, f"rig.{key}={maximum}"))
    arm.use_gains("reset" if key.startswith("reset") else "task")
    assert getattr(server.gains, key.partition(".")[2]) == maximum


@pytest.mark.slow
def test_training_keeps_every_target_within_the_limits_and_doctor_moves_nothing(server, tiny_run):
    words = f"run={tiny_run}", *keys(server), *CAMERAS, *BOX, "operator=none"
    checks = {check["name"]: check["status"] for check in in_process("doctor", *words)["checks"]}
    assert checks["arm"] == "ok" and {route for route, _ in server.calls} == {"getstate"}
    server.step_s = 0.1
    assert robot_rl("train", *words, "steps=70", input="arm\n")["steps"] == 70
    limits, positions_m = settings().task.limits, np.array(targets(server))[:, :3]
    assert len(positions_m) > 12 and np.ptp(positions_m, axis=0).max() > 0.005
    assert np.all((limits.low_m <= positions_m) & (positions_m <= limits.high_m))


def test_what_is_wrong_with_the_workcell_is_said_before_any_command(server):
    server.frozen = server.state() | {"force": [0, 0, 12]}
    with connect(rig(server)) as arm, pytest.raises(InputError, match="reports 12 N"):
        arm.require_at_rest()
    assert not targets(server)
    with pytest.raises(InputError, match=r"beyond the cell's rig\.limits\.force_n"):
        in_process("train", "run=x", *keys(server), "operator=none", "rig.limits.force_n=50")
    with pytest.raises(InputError, match="no scripted operator may drive"):
        in_process("record", "run=x", *keys(server))
