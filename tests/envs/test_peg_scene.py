import numpy as np
import pytest

from builders import settings
from robot_rl.envs.sim.scenes.peg import HOLE_DEPTH_M, PEG_REACH_M

DOWN = np.array([0, 0, 1.0, 0, 0, 0])


@pytest.fixture
def twin(sim_without_cameras):
    return sim_without_cameras


def drive(twin, env, tip_offset, steps=20):
    """Sends the peg's tip to an offset from the hole's mouth."""
    tip = twin.scene.mouth().moved(np.array(tip_offset, float))
    for _ in range(steps):
        env.arms[0].command(tip.moved(-PEG_REACH_M * DOWN))
        twin.wait_for_sensors()
    return twin.scene.mouth().offset_to(twin.scene.tip())


def line_up(twin, env, x_m=0.0, y_m=0.0, yaw_rad=0.0):
    """Aims off until friction's error is gone, and touches down gently. Returns that aim."""
    wanted = np.array([x_m, y_m, -0.0003, 0, 0, yaw_rad])
    aim = wanted - 0.002 * DOWN
    drive(twin, env, aim)
    for _ in range(20):
        aim += 0.5 * (wanted - drive(twin, env, aim, steps=5))
    drive(twin, env, aim + 0.001 * DOWN, steps=10)
    return aim


def test_the_socket_and_the_start_move_by_the_stated_spreads(twin, env):
    rows = []
    for seed in range(40):
        env.reset(seed=seed)
        socket, start = twin.scene.mouth(), env.observation.tool_pose
        yaw_rad = socket.rotation.as_euler("xyz")[2]
        rows.append([*(socket.position_m[:2] - [0.5, 0]) / 0.02, yaw_rad / 0.15])
        rows[-1] += [*(start.position_m - settings().task.reset.position_m) / 0.02]
    rows = np.array(rows)
    assert np.abs(rows[:, :3]).max() <= 1 and np.abs(rows[:, 3:]).max() <= 1.15
    assert np.all(rows.min(0) < -0.7) and np.all(rows.max(0) > 0.7)
    assert np.abs(np.corrcoef(rows.T) - np.eye(6)).max() < 0.5  # The start betrays nothing.


@pytest.mark.parametrize("askew", [[0.0015, 0, 0], [0, -0.0015, 0], [0, 0, 0.1]])
def test_a_misaligned_peg_rests_on_the_rim_and_feels_it(twin, env, askew):
    env.reset(seed=0)
    aim = line_up(twin, env, *askew)
    depth_m = drive(twin, env, aim + 0.03 * DOWN)[2]
    assert abs(depth_m) < 2e-4 and not twin.scene.succeeded()
    assert env.arms[0].read().wrench.force_n[2] == pytest.approx(20, abs=2)


def test_only_a_seated_peg_is_a_success(twin, env):
    env.reset(seed=0)
    drive(twin, env, line_up(twin, env) + 0.004 * DOWN)
    assert drive(twin, env, [0, 0, 0.02, 0, 0, 0])[2] > 0.015
    assert not twin.scene.succeeded()
    assert drive(twin, env, [0, 0, 0.035, 0, 0, 0])[2] == pytest.approx(HOLE_DEPTH_M, abs=3e-4)
    assert twin.scene.succeeded()


def test_going_down_beside_the_socket_is_no_success(twin, env):
    env.reset(seed=0)
    drive(twin, env, [0.045, 0, -0.01, 0, 0, 0])
    assert drive(twin, env, [0.045, 0, 0.033, 0, 0, 0])[2] > HOLE_DEPTH_M
    assert not twin.scene.succeeded()


def test_the_reset_frees_a_wedged_peg(twin, env):
    env.reset(seed=0)
    drive(twin, env, line_up(twin, env) + 0.004 * DOWN)
    drive(twin, env, [0, 0, 0.004, 0.12, -0.12, 0])
    wedged = drive(twin, env, [0, 0, 0.03, 0.12, -0.12, 0])
    tip = twin.scene.tip()
    for _ in range(20):
        env.arms[0].command(tip.moved(-(PEG_REACH_M + 0.05) * DOWN))
        twin.wait_for_sensors()
    assert wedged[2] > 0.005 and tip.distance_to(twin.scene.tip())[0] < 0.001  # A pull fails.
    env.reset()
    assert twin.scene.mouth().offset_to(twin.scene.tip())[2] < -0.02


def test_a_blind_push_fails(env):
    ends = []
    for seed in range(10):
        env.reset(seed=seed)
        ends.append(next(end for _ in range(100) if (end := env.step(DOWN)[4]["end"])))
    assert "success" not in ends
