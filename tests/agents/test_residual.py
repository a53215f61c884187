import numpy as np
import pytest

from builders import settings
from robot_rl.agents import residual
from robot_rl.agents.config import for_robot
from robot_rl.agents.replay_buffer import Batch

SCALE, BASE = 0.05, 0.3
OBSERVATION = np.array([1, SCALE, SCALE, BASE, BASE], "f4")


def action_after(updates, reward_of, rewarded_fraction=1.0):
    """On a task of one step, explored about the base action."""
    hyper, rng = for_robot(settings("agent.hidden_sizes=[32]")).sac, np.random.default_rng(0)
    state, zeros = residual.init(hyper, len(OBSERVATION), 2, rng), np.zeros((1, 128), "f4")
    seen = np.tile(OBSERVATION, (1, 128, 1))
    for _ in range(updates):
        actions = rng.normal(BASE, 2 * SCALE, (1, 128, 2)).astype("f4")
        rewards = reward_of((actions - BASE) / SCALE).astype("f4")
        batch = Batch(seen, actions, rewards, seen, *[zeros] * 5)
        state, _ = residual.update(hyper, state, batch, rewarded_fraction)
    return (np.asarray(residual.act(state.residual, OBSERVATION, np.zeros(2))) - BASE) / SCALE


def test_it_starts_as_the_base_policy():
    assert action_after(0, None) == pytest.approx([0, 0], abs=1e-5)


def test_it_moves_to_the_rewarded_action():
    found = action_after(1000, lambda tried: np.exp(-((tried - [1.5, -1]) ** 2).sum(axis=-1) / 8))
    assert found == pytest.approx([1.5, -1], abs=0.7)


def test_it_stays_within_its_bound_however_much_is_to_gain():
    assert 2.5 < action_after(600, lambda tried: 0.5 + 0.1 * tried[..., 0])[0] <= 3


def test_a_small_gain_is_not_followed_while_rewards_are_rare():
    def reward_of(tried):
        return 0.5 + 0.03 * tried[..., 0]

    assert action_after(600, reward_of)[0] > 1.5
    assert abs(action_after(600, reward_of, rewarded_fraction=0.15)[0]) < 0.4
