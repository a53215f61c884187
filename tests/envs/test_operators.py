import itertools

import numpy as np
import pytest

from builders import settings
from robot_rl.envs.sim.operators import Demonstrator, NearMisser, Supervisor
from robot_rl.envs.sim.twin import SimulatorJudge
from robot_rl.rollout.loop import run_episode

SETTINGS = settings()


@pytest.fixture
def twin(sim_without_cameras):
    return sim_without_cameras


def operator(role, twin, seed=0):
    return role(twin.scene, SETTINGS.task, SETTINGS.operator.scripted, np.random.default_rng(seed))


class PolicyOf:
    version = 0

    def __init__(self, act):
        self.act = act


def test_demonstrations_succeed_and_hold_at_success(twin):
    judge = SimulatorJudge(twin.scene, hold_frames=5)
    env = twin.env(judge)
    for seed in range(5):
        env.reset(seed=seed)
        episode = run_episode(env, "demo", None, operator(Demonstrator, twin, seed))
        assert episode.end == "success" and set(episode.sources) == {"script"}
        assert len(judge.labels) == episode.steps + 1
        assert judge.labels[-6:] == [False] + [True] * 5


def test_near_misses_touch_the_rim_and_never_succeed(twin, env):
    for seed in range(6):
        env.reset(seed=seed)
        episode = run_episode(env, "demo", None, operator(NearMisser, twin, seed))
        assert episode.end == "abort"
        assert episode.state["force_n"][:, 2].max() > 3


def test_it_acts_on_what_it_saw_a_reaction_time_ago(twin, env):
    def actions(move):
        env.reset(seed=0)
        watcher, seen = operator(Demonstrator, twin), []
        for _ in range(4):
            seen.append(watcher.act(env.observation).action)
            env.step(np.full(6, move))
        return np.array(seen)

    assert (actions(0.0) == actions(-1.0)).all(axis=1).tolist() == [True, True, True, False]


@pytest.mark.parametrize(("action", "max_steps"), [([0] * 6, 21), ([1, 1, -1, 0, 0, 0], 10)])
def test_it_intervenes_on_a_stalled_or_straying_policy_and_lets_go(twin, env, action, max_steps):
    env.reset(seed=1)
    policy = PolicyOf(lambda observation: np.array(action, np.float32))
    episode = run_episode(env, "online", policy, operator(Supervisor, twin))
    turns = [(source, len(list(steps))) for source, steps in itertools.groupby(episode.sources)]
    assert [source for source, _ in turns[:3]] == ["policy", "script", "policy"]
    assert 2 < turns[0][1] <= max_steps
    assert np.all(episode.proposals == action)
    assert np.all((episode.actions == action).all(axis=1) == ~episode.by_operator)


def test_it_leaves_a_good_policy_alone(twin, env):
    env.reset(seed=1)
    expert = operator(Demonstrator, twin)
    policy = PolicyOf(lambda observation: expert.act(observation).action)
    episode = run_episode(env, "online", policy, operator(Supervisor, twin))
    assert (episode.end, episode.human_steps) == ("success", 0)
