import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from builders import episode
from robot_rl.agents.replay_buffer import ReplayBuffer, transitions
from robot_rl.core.actions import ActionLayout

DISCOUNT = 0.9
ENDS = ["success", "failure", "timeout", "abort", "fault"]
episodes = st.builds(
    episode, st.text("ph", min_size=1, max_size=12), st.sampled_from(ENDS), st.just("online")
)


def frames(item, number=0):
    """Observations that say which episode and which frame they are."""
    return np.array([[number, frame] for frame in range(item.steps + 1)], np.float32)


def add(replay, item, number, n_step):
    replay.add(item, transitions(item, frames(item, number), n_step, DISCOUNT, ActionLayout()))


def naive_rows(item, number, n_step):
    for start in range(item.steps):
        total, now = 0.0, start
        while now < min(start + n_step, item.steps):
            if now > start and (item.sources[now - 1], item.sources[now]) == ("policy", "human"):
                break
            total += DISCOUNT ** (now - start) * item.rewards[now]
            now += 1
        over = now == item.steps and item.end in ("success", "failure")
        imitate = item.sources[start] == "human" and item.end == "success"
        discount = 0 if over else DISCOUNT ** (now - start)
        yield [
            number,
            start,
            *item.actions[start],
            total,
            number,
            now,
            discount,
            imitate,
            0,
            imitate,
        ]


def stored_rows(ring):
    rows = np.column_stack(ring.take(slice(None)).columns)
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]


@pytest.mark.parametrize(
    ("end", "caused_by_policy", "returns", "discounts"),
    [
        ("success", False, [0, 0.9, 1], [0.81, 0, 0]),
        ("failure", False, [0, 0, 0], [0.81, 0, 0]),
        ("fault", True, [0, 0, 0], [0.81, 0, 0]),
        ("fault", False, [0, 0, 0], [0.81, 0.81, 0.9]),
        ("timeout", False, [0, 0, 0], [0.81, 0.81, 0.9]),
        ("abort", False, [0, 0, 0], [0.81, 0.81, 0.9]),
    ],
)
def test_each_way_to_end_gives_its_target(end, caused_by_policy, returns, discounts):
    item = episode("ppp", end, fault_is_terminal=caused_by_policy)
    rows = transitions(item, frames(item), 2, DISCOUNT, ActionLayout())
    assert_allclose(rows.returns, returns, rtol=1e-6)
    assert_allclose(rows.discounts, discounts, rtol=1e-6)
    assert rows.next_observations[:, 1].tolist() == [
        2,
        3,
        3,
    ]  # Its own last frame, not the next start.


def test_a_return_stops_and_bootstraps_at_an_intervention():
    item = episode("pphh", "success")
    rows = transitions(item, frames(item), 5, DISCOUNT, ActionLayout())
    assert rows.next_observations[:, 1].tolist() == [2, 2, 4, 4]
    assert_allclose(rows.returns, [0, 0, 0.9, 1], rtol=1e-6)
    assert_allclose(rows.discounts, [0.81, 0.9, 0, 0], rtol=1e-6)


@given(st.lists(episodes, min_size=1, max_size=8), st.integers(1, 40), st.integers(1, 5))
def test_replay_equals_a_naive_list(items, capacity, n_step):
    replay, online, demo = ReplayBuffer(capacity), [], []
    for number, item in enumerate(items):
        add(replay, item, number, n_step)
        rows = list(naive_rows(item, number, n_step))
        online += rows
        demo += [row for row, source in zip(rows, item.sources, strict=True) if source == "human"]
    assert_allclose(stored_rows(replay.online), online[-capacity:], rtol=1e-6)
    assert len(replay.demo) == min(capacity, sum(item.human_steps for item in items))
    if demo:
        assert_allclose(stored_rows(replay.demo), demo[-capacity:], rtol=1e-6)


def test_half_of_each_batch_is_the_operators():
    replay, rng = ReplayBuffer(1000), np.random.default_rng(0)
    demo, online = episode("hh", "success", "demo"), episode("p" * 100)
    add(replay, demo, 1, 3)
    assert replay.sample(rng, 1, 8).observations[..., 0].sum() == 8
    add(replay, online, 0, 3)
    assert replay.sample(rng, 3, 256).observations[..., 0].sum(axis=1).tolist() == [128] * 3


def test_only_recent_rewards_that_the_policy_earned_alone_count():
    replay = ReplayBuffer(1000)
    dense = episode("pp", rewards=np.array([-0.3, -0.1], np.float32))
    uncounted = episode("hh", "success", "demo"), episode("ph", "success"), episode("pp")
    for item in (episode("pp", "success"), dense, *uncounted):
        add(replay, item, 0, 1)
    assert replay.rewarded_fraction == 2 / 20
    for end in ["abort"] * 20 + ["timeout"] * 17:
        add(replay, episode("pp", end), 0, 1)
    assert replay.rewarded_fraction == 1 / 20


def test_rows_are_whole_while_two_actors_insert_and_one_samples():
    replay = ReplayBuffer(50)

    def insert(numbers):
        for number in numbers:
            item = episode("phhppph", actions=np.full((7, 6), number, np.float32))
            add(replay, item, number, 1)

    insert([0])
    actors = [threading.Thread(target=insert, args=[range(first, 800, 2)]) for first in (1, 2)]
    for actor in actors:
        actor.start()
    rng, busy = np.random.default_rng(0), True
    while busy:
        busy = any(actor.is_alive() for actor in actors)
        batch = replay.sample(rng, 1, 64)
        assert np.all(batch.actions == batch.observations[..., :1])
        assert np.all(batch.next_observations - batch.observations == [0, 1])
