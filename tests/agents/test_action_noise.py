import numpy as np
import pytest

from robot_rl.agents.action_noise import ActionNoise

STEP_M = 0.02


def spreads(speeds_m, least=0.02, scale=0.02):
    """The noise's deviation at each step, as a fraction of a full action."""
    rng, noise, found = np.random.default_rng(0), ActionNoise(), []
    for height_m in np.cumsum(speeds_m):
        noise.follow(np.array([[0, 0, height_m]]), STEP_M)
        normal = rng.normal(size=20_000)
        found.append(scale * noise.shaped(normal, np.array(scale), np.array(least)).std())
    return np.array(found)


def test_it_widens_only_while_the_tool_is_stuck():
    found = spreads([0.002] * 20 + [0] * 30 + [0.002] * 20)
    assert found[:27] == pytest.approx(0.02, rel=0.03)
    assert found[40:50] == pytest.approx(0.08, rel=0.03)
    assert found[-5:] == pytest.approx(0.02, rel=0.03)


def test_a_hard_push_or_a_poor_base_policy_does_not_make_the_search_wild():
    assert spreads([0] * 30, scale=0.2)[-1] == pytest.approx(0.26, rel=0.03)
    assert spreads([0] * 30, least=0.2, scale=0.2)[-1] == pytest.approx(0.35, rel=0.03)


def test_with_no_sampling_a_stuck_tool_gets_no_noise():
    noise = ActionNoise()
    for step in range(30):
        noise.follow(np.zeros((1, 3)), STEP_M)
        shaped = noise.shaped(np.full(6, float(step < 29)), np.ones(6), np.ones(6))
    assert not shaped.any()
