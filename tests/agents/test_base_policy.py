"""What the base policy imitates, and what it works out from held-out demonstrations."""

import types

import numpy as np
import pytest

from builders import episode, settings
from robot_rl.agents.base_policy.encoder import BasePolicyEncoder
from robot_rl.agents.base_policy.examples import TARGETS, Examples, labels
from robot_rl.agents.config import for_robot
from robot_rl.agents.goal import regressor
from robot_rl.agents.goal.encoder import GoalEncoder
from robot_rl.agents.plugins import NO_PLUGINS
from robot_rl.core.actions import CLOSE, OPEN, ActionLayout
from robot_rl.core.episode import GRIPPER_FIELDS, STATE_FIELDS
from robot_rl.core.state_dict import prefixed
from robot_rl.learner.base_fitting import TrainableBasePolicy
from robot_rl.learner.robot_trainers import base_policy

STEPS, ALL_AXES = 30, "task.axes=[x,y,z,rx,ry,rz]"


def counting(sources, end, size=6):
    actions = np.outer(np.arange(1, len(sources) + 1), np.ones(size)).astype("f4") / 100
    return episode(sources, end, actions=actions, proposals=actions)


def test_an_operators_action_is_the_target_of_the_frame_that_they_reacted_to():
    found = labels(counting("pppphhppp", "success"), ActionLayout(), 2, imitates_policy=True)
    assert found.steps.tolist() == [2, 3, 6, 7, 8]
    assert found.by_operator.tolist() == [True, True, False, False, False]
    assert found.actions[:, 0, 0] * 100 == pytest.approx([5, 6, 7, 8, 9])


def test_the_policys_steps_before_an_intervention_are_never_imitated():
    shown = counting("pphhpphpp", "success")
    assert labels(shown, ActionLayout(), 0, True).steps.tolist() == [2, 3, 6, 7, 8]
    assert labels(shown, ActionLayout(), 0, False).steps.tolist() == [2, 3, 6]


def test_a_gripper_command_is_due_from_the_frame_that_prompted_it():
    shown = counting("hhhhhhh", "success", size=7)
    shown.actions[:, 6] = [0, 0, 0, 0, CLOSE, 0, 0]
    assert labels(shown, ActionLayout((True,)), 2, False).toggles[:, 0].tolist() == [
        0,
        0,
        1,
        1,
        1,
        0,
        0,
    ]


def demo(rng, action_of):
    """The force wanders, and `action_of` turns its history into the operator's pushes."""
    state = {name: np.zeros((STEPS + 1, 3), "f4") for name in STATE_FIELDS}
    state["force_n"] = rng.normal(0, 10, (STEPS + 1, 3)).astype("f4")
    actions = np.pad(action_of(state["force_n"][:-1] / 30), ((0, 0), (0, 3))).astype("f4")
    return episode("h" * STEPS, "success", "demo", state=state, actions=actions)


def fitted(demos, *keys):
    chosen = settings("agent.use_cameras=false", "agent.pretrain_updates=750", *keys)
    source = types.SimpleNamespace(get=lambda item, copy=0: np.empty((item.steps + 1, 0)))
    policy = base_policy(chosen, source, (), {})
    policy.fit(lambda: demos)
    return policy


@pytest.mark.parametrize("delay", [0, 2])
def test_the_reaction_time_comes_from_the_demonstrations(delay):
    rng = np.random.default_rng(0)
    policy = fitted([demo(rng, lambda seen: np.roll(seen, delay, axis=0)) for _ in range(15)])
    assert policy.statistics["reaction_steps"] == delay
    assert "That is enough" in policy.report
    new = demo(rng, lambda seen: seen)
    actions = policy.encode(new, np.empty((STEPS + 1, 0)))[:-1, -6:]
    assert np.abs(actions - new.actions).mean() < 0.04


@pytest.mark.parametrize(("keys", "most"), [((), 2), (("task=object_flip", ALL_AXES), 0)])
def test_the_reaction_time_is_at_most_a_persons_and_none_with_wrenches(keys, most):
    chosen = settings("agent.use_cameras=false", *keys)
    assert base_policy(chosen, None, (), {})._max_reaction_steps == most


def test_only_its_quick_successes_are_imitated():
    rng = np.random.default_rng(0)
    policy = fitted(demos := [demo(rng, lambda seen: seen) for _ in range(3)])
    quick, slow = episode("p" * STEPS, "success"), episode("p" * (STEPS + 1), "success")
    rescued = episode("p" * STEPS + "h" + "p" * 5, "success")
    parts = policy._parts([*demos, quick, slow, rescued], rng)
    assert [int((~part.examples.by_operator).sum()) for part in parts[3:]] == [STEPS, 5]


def test_a_gymnasium_policy_never_acts_ahead_of_its_demonstrations():
    rng = np.random.default_rng(0)
    demos = [demo(rng, lambda seen: np.roll(seen, 3, axis=0)) for _ in range(15)]
    config = for_robot(settings("agent.use_cameras=false", "agent.pretrain_updates=750"))
    source = types.SimpleNamespace(get=lambda item, copy=0: np.empty((item.steps + 1, 0)))
    policy = TrainableBasePolicy({"force_n": 3}, config, source, 0, {})
    policy.fit(lambda: demos)
    assert policy.statistics["reaction_steps"] == 0


@pytest.mark.parametrize(
    ("count", "advice"), [(40, "same route"), (2, "memorised them. Record 20")]
)
def test_demonstrations_that_cannot_be_predicted_get_advice(count, advice):
    rng = np.random.default_rng(0)
    policy = fitted([demo(rng, lambda seen: rng.uniform(-1, 1, seen.shape)) for _ in range(count)])
    assert policy.score.held_out < 0.1 and advice in policy.report
    assert "That is poor" in policy.report
    with_goal = policy.score._replace(goal_error_m=0.002).message()
    assert "enough only if the tool can head straight" in with_goal and advice in with_goal


def test_the_gripper_is_commanded_where_the_operator_did_it_and_never_while_it_moves():
    def with_gripper(item):
        felt = item.state["force_n"][:, :1]
        closed = np.arange(STEPS + 1)[:, None] >= STEPS // 2
        fields = dict(zip(GRIPPER_FIELDS, (1.0 - closed, 1.0 * closed, 0 * felt), strict=True))
        grips = np.where(closed, OPEN, CLOSE) * (felt > 8)
        actions = np.hstack([item.actions, grips[:-1]], dtype="f4")
        return episode("h" * STEPS, "success", "demo", state=item.state | fields, actions=actions)

    rng, blank = np.random.default_rng(0), np.empty((STEPS + 1, 0))
    *demos, new = (with_gripper(demo(rng, lambda seen: seen)) for _ in range(16))
    policy = fitted(demos, "task=object_relocate")
    commands = [policy.gripper_commands(vector)[0] for vector in policy.encode(new, blank)[:-1]]
    assert {CLOSE, OPEN} <= set(commands) and np.sum(commands != new.actions[:, 6]) <= 2
    vector = policy.encode(new, blank)[np.flatnonzero(commands)[0]]
    vector[2] = 1
    assert not policy.gripper_commands(vector).any()


def test_nothing_compiles_after_the_first_step_when_the_gripper_closes():
    task, rng = settings("task=object_relocate").task, np.random.default_rng(0)
    features, poses = np.zeros((1, 2, 3, 3, 2), "f2"), np.tile([0.5, 0, 0.1, 1, 0, 0, 0], (2, 1))
    state = {name: np.zeros((1, size), "f4") for name, size in task.state_sizes.items()}
    view = GoalEncoder(task, {}).view(state, poses, features)
    statistics = {"noise": np.ones(6), "mean_map": features[0], "magnification": np.ones(1)}
    arrays = prefixed("statistics", statistics)
    for name, readings in (("open", 0), ("closed", 2)):
        arrays |= prefixed(f"goal/{name}", regressor.init_head(rng, view, 2, readings, 0))
    encoder = BasePolicyEncoder(task, arrays, NO_PLUGINS)
    states, toggles = encoder.states(state, poses, features), np.zeros((1, 1))
    like = Examples(features, states, np.zeros((1, TARGETS, 6)), toggles, toggles, toggles)
    encoder.params = encoder.network.init(rng, like, [4], 2, "keypoints", has_goal=True)
    encoder.vectors(state, poses, features)
    compiled = regressor._forward._cache_size()
    encoder.vectors(state | {"gripper_closed": np.ones((1, 1), "f4")}, poses, features)
    assert regressor._forward._cache_size() == compiled
