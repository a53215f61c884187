"""A person with LeRobot's own SO-101 leader, on simulated servos, and the simulated follower."""

import contextlib
import dataclasses

import numpy as np
import pytest

from builders import settings
from desk import Desk
from feetech import GOAL, MIN_LIMIT, Bus
from robot_rl.controllers.lerobot.leader import open_leader
from robot_rl.core.actions import CLOSE
from robot_rl.core.errors import InputError
from robot_rl.envs.factory import open_rig
from robot_rl.envs.sim.so101.cube_lift import HOME_RAD

TWIN = "task=cube_lift", "rig=so101_twin"
ELSEWHERE_RAD = HOME_RAD + np.array([0.5, -0.3, 0.1, -0.2, 0.4, 0])


@pytest.fixture
def leader_bus(tmp_path):
    with contextlib.closing(Bus(tmp_path / "leader", ELSEWHERE_RAD)) as bus:
        bus.word = f"operator.leader.teleop={{type: so101_leader, {bus.keys}}}"
        yield bus


@pytest.fixture
def desk(sim, leader_bus, request):
    follows = f"operator.leader.follows={getattr(request, 'param', 'true')}"
    desk = Desk(*TWIN, leader_bus.word, follows, "task.image_size_px=128", operator="leader")
    desk.controls.unchecked[:], desk.wait_for_sensors = False, sim.wait_for_sensors
    desk.act = lambda observation: np.zeros(4, np.float32)
    with open_leader(desk.settings.operator.leader, sim.servo_arm, desk.settings.task) as leader:
        desk.session.take_rig(dataclasses.replace(sim.rig, clock=desk, leader=leader))
        desk.env = desk.session.env(desk)
        desk.env.np_random = np.random.default_rng(0)
        desk.start()
        sim.advance(1)
        desk.env.look_again()
        yield desk


def turn(bus, *changes_rad):
    return lambda: bus.move(bus.angles_rad() + np.pad(changes_rad, (0, 6 - len(changes_rad))))


def letters(episode):
    return "".join(source[0] for source in episode.sources)


@pytest.mark.parametrize("desk", ["true", "false"], indirect=True)
def test_neither_handover_jumps_wherever_the_leader_is(desk, leader_bus):
    def key():
        desk.tap("KeyR")

    still = [None] * 5
    episode = desk.episode(None, key, None, turn(leader_bus, 0.04), *still, key, *still)
    assert letters(episode) == "p" + "h" * 8 + "p" * 6
    assert np.flatnonzero(np.abs(episode.actions).max(axis=1) > 0.03).tolist() == [3]
    moves_m = np.linalg.norm(episode.tool_poses[:, :3] - episode.tool_poses[0, :3], axis=1)
    assert moves_m[:4].max() < 0.001 and 0.003 < moves_m[9] < 0.009
    assert np.abs(np.diff(moves_m[9:])).max() < 0.0007  # It may glide within its backlash.


def test_it_follows_in_small_steps_and_is_limp_only_while_it_has_the_arm(desk, leader_bus, sim):
    seen = []

    def look():
        desk.session.rig.leader.device.get_action()  # Its answer shows that all has arrived.
        seen.append((leader_bus.has_torque, leader_bus.angles_rad()[:5]))

    def key():
        desk.tap("KeyR")

    desk.episode(look, key, look, turn(leader_bus, 0.5), key, look, look, *[None] * 6, look)
    assert [has_torque for has_torque, _ in seen] == [True, False, True, True, True]
    assert np.abs(seen[3][1] - seen[2][1]).max() == pytest.approx(0.12, abs=0.005)
    assert seen[-1][1] == pytest.approx(sim.servo_arm.joints_rad, abs=0.01)


@pytest.mark.parametrize("desk", ["false"], indirect=True)
def test_only_a_change_of_the_trigger_works_the_gripper(desk, leader_bus):
    squeeze, release = (turn(leader_bus, 0, 0, 0, 0, 0, change) for change in (-0.7, 0.7))
    episode = desk.episode(squeeze, lambda: desk.tap("KeyR"), None, release, None, squeeze, None)
    assert episode.actions[:, 3].tolist() == [0, 0, 0, 0, 0, CLOSE, 0]


def test_an_unplugged_leader_holds_the_arm_and_what_it_did_meanwhile_does_not_count(
    desk, leader_bus, capsys
):
    def come_back():
        assert "the leader arm does not answer" in desk.controls.paused
        leader_bus.move(ELSEWHERE_RAD)
        leader_bus.plug_in()

    def resume():
        desk.tap("Enter")

    script = lambda: desk.tap("KeyR"), leader_bus.close, resume, come_back, *[None] * 12, resume
    episode = desk.episode(*script, None, None)
    assert "Not started: the leader arm does not answer" in capsys.readouterr().err
    assert set(letters(episode)) == {"h"} and np.abs(episode.actions).max() < 0.03


def test_a_missing_or_uncalibrated_leader_is_named_before_anything_moves(leader_bus):
    chosen = settings(*TWIN, "operator=leader", leader_bus.word)
    leader_bus.set(MIN_LIMIT, 100)
    with pytest.raises(InputError, match=r"leader\.teleop is not calibrated"), open_rig(chosen):
        pass
    leader_bus.close()
    with pytest.raises(InputError, match=r"leader\.teleop: Could not connect"), open_rig(chosen):
        pass
    assert leader_bus.angles_rad(GOAL) == pytest.approx(ELSEWHERE_RAD, abs=0.002)
