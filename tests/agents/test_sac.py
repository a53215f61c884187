import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from builders import settings
from robot_rl.agents import sac
from robot_rl.agents.agent import state_from_arrays, state_to_arrays
from robot_rl.agents.config import for_robot
from robot_rl.agents.networks import init_mlp, q_values, squashed_gaussian
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.errors import InputError

PLAIN = ("agent.hidden_sizes=[32,32]", "agent.imitation_weight=0", "agent.guidance_weight=0")
KEY = jax.random.PRNGKey(0)


def agent(*pairs, size=6):
    hyper = for_robot(settings(*PLAIN, *pairs)).sac
    return hyper, sac.init(hyper, size, 6, np.random.default_rng(0))


def batch(rng, shape, **columns):
    vectors = "observations", "actions", "next_observations"
    drawn = dict.fromkeys(Batch._fields[:9], np.zeros(shape))
    drawn |= {name: rng.uniform(-1, 1, (*shape, 6)) for name in vectors}
    drawn |= {name: column(drawn) for name, column in columns.items()}
    return Batch(**{name: np.float32(values) for name, values in drawn.items()})


def learned(hyper, state, **columns):
    """Some observations, and the most likely actions there after training on one-step episodes."""
    rng = np.random.default_rng(0)
    for _ in range(700):
        state, _ = sac.update(hyper, state, batch(rng, (2, 64), **columns))
    observations = rng.uniform(-1, 1, (50, 6)).astype("f4")
    return observations, squashed_gaussian(state.actor, observations, 0 * observations)[2], state


def with_constant_targets(state, values):
    constant = {"weight2": 0 * state.critics["weight2"], "bias2": np.float32(values)[:, None]}
    return state._replace(target_critics=jax.device_put(state.target_critics | constant))


def test_the_target_is_the_return_plus_the_least_discounted_value():
    hyper, state = agent()
    rows = batch(
        np.random.default_rng(0), (2,), returns=lambda _: [1, 0.5], discounts=lambda _: [0, 0.9]
    )
    target = sac.critic_target(hyper, with_constant_targets(state, [3, 2]), rows, KEY)
    assert_allclose(target, [1, 0.5 + 0.9 * 2], rtol=1e-6)


def test_redq_draws_a_fresh_pair_of_different_critics():
    hyper, state = agent("agent=redq", "agent.critics=4")
    state = with_constant_targets(state, [1, 2, 3, 4])
    rows = batch(np.random.default_rng(0), (1,), discounts=lambda _: [1])
    targets = {sac.critic_target(hyper, state, rows, k).item() for k in jax.random.split(KEY, 50)}
    assert targets == {1, 2, 3}


def test_each_batch_gives_one_critic_update_and_the_actor_gets_one():
    hyper, state = agent()
    state, _ = sac.update(hyper, state, batch(np.random.default_rng(0), (5, 8)))
    assert (state.critic_optimiser[0].count, state.actor_optimiser[0].count) == (5, 1)


def test_it_finds_the_best_action_and_its_value_from_reward_alone():
    def reward(rows):
        return 1 - (rows["actions"][..., 0] - 0.5 * rows["observations"][..., 1]) ** 2

    observations, actions, state = learned(*agent("agent.learning_rate=3e-3"), returns=reward)
    assert np.abs(actions[:, 0] - 0.5 * observations[:, 1]).mean() < 0.1
    assert q_values(state.critics, observations, actions).mean() == pytest.approx(1, abs=0.1)


def test_imitation_follows_only_the_marked_rows():
    _, actions, _ = learned(
        *agent("agent.learning_rate=3e-3", "agent.imitation_weight=1"),
        imitate=lambda rows: rows["actions"][..., 0] > 0,
    )
    assert actions[:, 0].mean() == pytest.approx(0.5, abs=0.1)


def test_guidance_pulls_each_action_by_its_own_weight():
    observations, actions, _ = learned(
        *agent("agent.learning_rate=3e-3", "agent.guidance_weight=1"),
        guide_actions=lambda rows: 0.6 * rows["observations"],
        guide_weights=lambda rows: np.broadcast_to([1, 1, 1, 0, 0, 0], rows["actions"].shape),
    )
    errors = np.abs(actions - 0.6 * observations)
    assert errors[:, :3].mean() < 0.1 < errors[:, 3:].mean()


def test_the_entropy_backup_adds_the_policys_entropy_to_the_target():
    hyper, state = agent("agent.initial_temperature=1")
    rows = batch(np.random.default_rng(0), (3,), discounts=lambda _: [0.5] * 3)
    noise = jax.random.normal(jax.random.split(KEY)[0], (3, 6))
    soft, plain = (
        sac.critic_target(hyper._replace(entropy_backup=on), state, rows, KEY)
        for on in (True, False)
    )
    log_density = squashed_gaussian(state.actor, rows.next_observations, noise)[1]
    assert_allclose(soft - plain, -0.5 * log_density, atol=1e-5)


def test_the_log_density_is_that_of_a_squashed_gaussian():
    actor = init_mlp(np.random.default_rng(0), [1, 8, 2], output_scale=1)
    noise = np.linspace(-2, 2, 401, dtype="f4")[:, None]
    actions, log_density, _ = squashed_gaussian(actor, np.ones_like(noise), noise)
    mass = np.trapezoid(np.exp(log_density), actions[:, 0])
    assert mass == pytest.approx(norm.cdf(2) - norm.cdf(-2), abs=1e-3)


def test_every_missing_part_of_a_checkpoint_is_an_error():
    _, state = agent()
    arrays = state_to_arrays(state)
    parts = {name for name in sac.AgentState._fields if "pooling" not in name}
    assert {name.split("/")[0] for name in arrays} == parts
    for lost in arrays:
        with pytest.raises(InputError, match=f"lacks {lost} "):
            state_from_arrays(state, {k: v for k, v in arrays.items() if k != lost})
