import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

from builders import episode, settings
from robot_rl.agents import bc, gripper, gripper_dqn
from robot_rl.agents.agent import Agent
from robot_rl.agents.config import for_robot
from robot_rl.agents.encoders import StateEncoder
from robot_rl.agents.goal.encoder import GoalEncoder
from robot_rl.agents.goal.regressor import OFFSET_UNIT
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.replay_buffer import Batch, transitions
from robot_rl.core.actions import CLOSE, OPEN, STAY, ActionLayout
from robot_rl.core.state_dict import StateDict
from robot_rl.policy import Policy

SMALL = ("agent=rlpd", "agent.hidden_sizes=[32,32]", "agent.learning_rate=3e-3")


def batch(rng, grips, **columns):
    """One open gripper at rest at its goal, and a cue as the last input."""
    inputs = np.zeros((1, 64, 5))
    inputs[..., 3], inputs[..., 4] = 1, rng.uniform(-1, 1, 64)
    zero, chosen = np.zeros((1, 64)), grips(inputs[..., 4])
    rows = Batch(
        inputs, np.zeros((1, 64, 6)), zero, inputs, zero, zero, chosen[..., None], -chosen, zero
    )
    changes = {name: column(inputs[..., 4], chosen) for name, column in columns.items()}
    return Batch(*map(np.float32, rows._replace(**changes).columns))


def dqn_inputs(vectors, grippers=1):
    """Of the grippers' states, whether each is at its goal, and the other features."""
    vectors = np.float32(vectors)
    _, is_at_goal, features = np.split(vectors, [3 * grippers, 4 * grippers], axis=-1)
    return gripper.dqn_inputs(vectors, is_at_goal > 0, features)


def choices_after(keys, grips, **columns):
    """At a cue of -0.7 and of 0.7."""
    config, rng = (
        for_robot(settings("task=usb_pick_insert", *SMALL, *keys)),
        np.random.default_rng(0),
    )
    cues = dqn_inputs([[0, 0, 0, 1, -0.7], [0, 0, 0, 1, 0.7]])
    state = gripper_dqn.init(config.dqn, cues, rng)
    for _ in range(400):
        rows = batch(rng, grips, **columns).last()
        inputs = dqn_inputs(rows.observations)
        discrete = gripper.dqn_batch(rows, inputs, inputs, config.command_penalty, rng)
        state, _ = gripper_dqn.update(config.dqn, state, discrete)
    return gripper.action_table(1)[gripper_dqn.q_values(state.critic, cues).argmax(-1), 0].tolist()


@pytest.mark.parametrize(("penalty", "expected"), [(0.1, [STAY, CLOSE]), (0.5, [STAY, STAY])])
def test_it_closes_where_that_earns_more_than_the_penalty(penalty, expected):
    rng = np.random.default_rng(1)
    found = choices_after(
        [f"agent.gripper.toggle_penalty={penalty}"],
        lambda cue: rng.choice([STAY, CLOSE], cue.shape),
        returns=lambda cue, grips: 0.3 * (cue > 0) * (grips == CLOSE),
    )
    assert found == expected


def test_cloning_copies_the_commands_whatever_they_earn():
    found = choices_after(
        ["agent.method=bc"],
        lambda cue: np.where(cue < 0, CLOSE, STAY),
        imitate_gripper=lambda cue, _: np.ones_like(cue),
        returns=lambda _, grips: grips,
    )
    assert found == [CLOSE, STAY]


def test_two_grippers_have_nine_choices_less_those_that_would_do_nothing():
    hyper = for_robot(settings("task=handover", *SMALL)).dqn
    state = gripper_dqn.init(hyper, dqn_inputs([0] * 8, 2), np.random.default_rng(0))

    def possible(vector):
        scores = gripper_dqn.q_values(state.critic, dqn_inputs(vector, 2))
        assert scores.shape == (9,)
        return gripper.action_table(2)[scores > -1].tolist()

    assert possible([1, 0, 0, 0.2, 1, 0, 1, 1]) == [
        [CLOSE, STAY],
        [CLOSE, OPEN],
        [STAY, STAY],
        [STAY, OPEN],
    ]
    assert possible([1, 0, 1, 0.2, 1, 0, 1, 1]) == [[STAY, STAY], [STAY, OPEN]]
    assert possible([1, 0, 0, 0.2, 1, 0, 1, 0]) == [[CLOSE, STAY], [STAY, STAY]]
    assert possible([1, 0, 0, 0, 1, 0, 0, 0]) == [[STAY, STAY], [STAY, OPEN]]  # It missed.


def test_a_gripper_has_arrived_within_a_centimetre_of_its_own_arms_goal():
    inputs = np.zeros((2, 3 + 24), "f4")
    inputs[:, 3:15] = 5
    inputs[:, 9:12] = np.array([[0, 0.009, 0], [0, 0.009, 0.006]]) / OFFSET_UNIT[0]
    task = types.SimpleNamespace(layout=ActionLayout((False, True)))
    assert GoalEncoder(task, {}).gripper_inputs(inputs).observations[:, 3].tolist() == [1, 0]
    assert StateEncoder(task).gripper_inputs(inputs).observations[:, 3].tolist() == [1, 1]


def test_every_command_within_a_return_is_charged():
    layout, actions = ActionLayout((True, True)), np.zeros((4, 14), "f4")
    actions[1, 6], actions[2, [6, 13]], actions[:, 7] = CLOSE, OPEN, 0.5
    rows = transitions(episode("pppp", actions=actions), np.zeros((5, 1)), 2, 0.5, layout)
    assert_allclose(rows.gripper_commands, [0.5, 2, 2, 0])
    assert rows.gripper_actions.tolist() == [[0, 0], [-1, 0], [1, 1], [0, 0]]
    assert rows.actions.shape == (4, 12) and np.all(rows.actions[:, 6] == 0.5)


def test_the_wait_just_before_an_operators_command_is_not_imitated():
    actions = np.full((6, 7), 0.1, "f4") * [1, 1, 1, 1, 1, 1, 0]
    actions[4, 6] = CLOSE
    shown = episode("hhhhhh", "success", "demo", actions=actions)
    rows = transitions(shown, np.zeros((7, 1)), 1, 0.9, ActionLayout((True,)))
    assert rows.imitate.all() and rows.imitate_gripper.tolist() == [1, 1, 0, 0, 1, 1]


def test_cloning_fits_the_operators_motions():
    chosen, rng = for_robot(settings(*SMALL, "agent.method=bc")).sac, np.random.default_rng(0)
    state = bc.init(chosen, 5, 6, rng)
    for _ in range(400):
        rows = batch(
            rng, np.zeros_like, actions=lambda cue, _: np.repeat(0.5 * cue[..., None], 6, -1)
        )
        state, _ = bc.update(chosen, state, rows)
    inputs = np.array([[0, 0, 0, 1, -0.6], [0, 0, 0, 1, 0.6]])
    actions = squashed_gaussian(state.actor, inputs, np.zeros(6))[2]
    assert_allclose(actions, [[-0.3] * 6, [0.3] * 6], atol=0.08)


@pytest.mark.parametrize("moving", [0, 1])
def test_a_policy_keeps_the_arm_still_while_the_fingers_move(moving):
    chosen = settings("task=object_relocate", "agent.use_cameras=false", *SMALL)
    task, rng, seen = chosen.task, np.random.default_rng(0), episode().observation(0)
    fields = {"gripper_opening": 0.5, "gripper_closed": 1, "gripper_moving": moving}
    seen.state.update({name: np.float32([value]) for name, value in fields.items()})
    weights = StateDict(Agent(for_robot(chosen), StateEncoder(task), rng).policy_arrays(), {})
    action = Policy(task, weights, lambda _: np.zeros(1), rng).act(seen)
    assert action[:6].any() != moving
