"""A frozen base policy of the user's, and the correction on top of it."""

import contextlib
import dataclasses
import os
import signal
import sys

import numpy as np
import pytest

import robot_rl as api
from builders import in_process, robot_rl, run_command, settings, wait_for
from robot_rl.agents.base_policy import trust
from robot_rl.agents.base_policy.frozen import FrozenBase, _blank_observation
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.settings import plugins

MINE = """
import os, time
import numpy as np

class Sinks:
    def act(self, observation):
        return np.tile([0.3, 0, 0.1, 0, 0, 0], (4, 1))

class Counts:
    '''A chunk holds the step that it was asked at, and each row's place. A file lets it answer.'''
    def __init__(self, gate):
        self._gate, self._episodes = gate, 0
    def begin_episode(self):
        self._episodes += 1
    def act(self, observation):
        while not os.path.exists(self._gate):
            time.sleep(0.005)
        step = observation.state["position_m"][0]
        return [[step / 100, row / 100, self._episodes / 100, 0, 0, 0] for row in range(4)]

class Odd:
    def __init__(self, action=(0,) * 6, **attributes):
        self._action = action
        vars(self).update(attributes)
    def act(self, observation):
        return np.array(self._action, float)
"""
TASK = settings().task


@pytest.fixture(autouse=True)
def _mine(tmp_path, monkeypatch):
    (tmp_path / "my_base.py").write_text(MINE)
    monkeypatch.setattr(plugins, "folders", [])
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])


@pytest.fixture
def gate(tmp_path):
    (gate := tmp_path / "gate").touch()
    return gate


def counting(gate, realtime, timeout_s=60):
    custom = f"base.custom={{_target_: my_base.Counts, gate: '{gate}'}}"
    chosen = settings(custom, f"base.timeout_s={timeout_s}")
    return contextlib.closing(FrozenBase(chosen.base, TASK, realtime))


def step(base, number):
    """The step that the action was planned at, its row in the chunk, and the episode."""
    seen = _blank_observation(TASK)
    seen.state["position_m"][0] = number
    base.observe(dataclasses.replace(seen, tool_poses_before=seen.tool_poses * bool(number)))
    return None if (action := base.action()) is None else (100 * action[:3]).round().tolist()


def test_chunks_are_played_whole_and_dropped_after_an_intervention_and_an_episode(gate):
    with counting(gate, realtime=False) as base:
        assert [step(base, n)[:2] for n in range(6)] == [[n // 4 * 4, n % 4] for n in range(6)]
        base.replan()
        assert step(base, 6) == [6, 0, 2] and step(base, 0) == [0, 0, 3]


def test_a_slow_policy_is_not_waited_for_and_its_chunk_is_joined_where_it_is_due(gate):
    with counting(gate, realtime=True) as base:
        gate.unlink()
        assert [step(base, 0), step(base, 1)] == [None, None]
        gate.touch()
        wait_for(base._question.answer.done)
        gate.unlink()
        assert [step(base, 2)[:2], step(base, 3)[:2], step(base, 4)] == [[0, 2], [0, 3], None]
        gate.touch()
        wait_for(base._question.answer.done)
        gate.unlink()
        assert step(base, 5)[:2] == [2, 3]  # It was asked ahead, by its latency.


@pytest.mark.parametrize(
    ("ending", "timeout_s", "cause"),
    [(signal.SIGKILL, 60, "has ended"), (signal.SIGSTOP, 0.2, "no action for")],
)
def test_a_policy_that_dies_or_hangs_ends_the_command(gate, ending, timeout_s, cause):
    with counting(gate, False, timeout_s) as base, pytest.raises(RobotRlError, match=cause):
        os.kill(base.pid, ending)
        step(base, 0)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("cameras: [side]", "needs the camera side"),
        ("axes: [x, y, z]", "axes is"),
        ("control_hz: 30", "control_hz is 30, and task.control_hz is 10"),
        ("action: [0, 0, 0]", r"shape \(1, 3\), and the task's have 6"),
        ("action: [0, 0, 0, 0, 0, null]", "not finite"),
        ("action: text", "raised ValueError"),
    ],
)
def test_a_policy_for_something_else_is_named_at_once(keys, cause):
    chosen = settings(f"base.custom={{_target_: my_base.Odd, {keys}}}")
    with pytest.raises(InputError, match=cause):
        FrozenBase(chosen.base, TASK, realtime=False)


def test_trust_grows_in_steps_while_the_clone_is_right_and_falls_when_the_base_is():
    operator, wrong = np.random.default_rng(0).normal(size=(2, 100, 3))
    statistics, seen = trust.initial(0.5), []
    for clone, base in [(operator, wrong)] * 4 + [(wrong, operator)] * 4:
        statistics |= trust.updated(statistics, operator, clone, base)
        seen.append(statistics["trust"][0])
    assert seen[:3] == [0.25, 0.5, 0.75] and seen[3] > 0.9 and seen[-1] < 0.15


def test_the_pair_is_trained_within_its_bound_evaluated_and_exported(classified_run, tmp_path):
    run, to = f"run={classified_run}", tmp_path / "pair"
    done = run_command("train", run, f"base.path={tmp_path}", "steps=10")
    assert done.returncode == 2 and "holds neither" in done.stderr

    base = "base.path=null", "base.custom._target_=my_base.Sinks", f"code={tmp_path}"
    robot_rl("train", run, *base, "base.max_correction=0.2", "steps=330")
    store = EpisodeStore(classified_run / "episodes")
    online = [episode for episode in store.without_images() if episode.kind == "online"]
    corrections = [episode.proposals - episode.base_actions for episode in online]
    assert all(np.allclose(each.base_actions, [0.3, 0, 0.1, 0, 0, 0]) for each in online)
    assert max(np.abs(each).max() for each in corrections) <= 0.2 + 1e-6
    assert abs(corrections[0][:, 0].mean()) < 0.05 and corrections[-1][:, 0].mean() < -0.08
    assert in_process("eval", run, "episodes=1")["episodes"] == 1
    with pytest.raises(InputError, match=r"begun training.*base\.max_correction"):
        parse(["train", run, "base.custom=null"])

    in_process("export", run, "format=policy", f"to={to}")
    seen = store.load(online[0].id).observation(0)
    action = api.load_policy(to, base="my_base.Sinks").act(seen, sample=False)
    assert 0.02 < np.abs(action - [0.3, 0, 0.1, 0, 0, 0]).max() <= 0.2 + 1e-6


def test_an_export_is_a_base_policy_for_its_own_task_only(tiny_run, tmp_path):
    in_process("export", f"run={tiny_run}", "format=policy", f"to={tmp_path / 'own'}")
    chosen = parse(["info", f"run={tiny_run}"]).settings
    base, seen = settings(f"base.path={tmp_path / 'own'}").base, _blank_observation(chosen.task)
    with contextlib.closing(FrozenBase(base, chosen.task, realtime=False)) as frozen:
        frozen.observe(seen)
        assert frozen.action() == pytest.approx(
            api.load_policy(base.path).act(seen, False), abs=1e-3
        )
    with pytest.raises(InputError, match=r"does not fit this task: its task\.control_hz is 10"):
        FrozenBase(base, dataclasses.replace(chosen.task, control_hz=20), realtime=False)
