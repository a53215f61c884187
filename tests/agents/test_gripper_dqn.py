import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from builders import episode, settings
from robot_rl.agents import bc as cloning
from robot_rl.agents import gripper_dqn
from robot_rl.agents.agent import Agent
from robot_rl.agents.goal.regressor import OFFSET_UNIT
from robot_rl.agents.inputs import gripper_inputs
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.policy import NeuralPolicy, policy_state_dict
from robot_rl.agents.replay_buffer import Batch, ReplayBuffer, transitions
from robot_rl.core.actions import CLOSE, OPEN, STAY, ActionLayout

SMALL = ("agent.hidden_sizes=[32,32]", "agent.learning_rate=3e-3")


def batch(rng, grips, **columns):
    """One open gripper at rest at its key pose, and a cue as the last input."""
    inputs = np.zeros((1, 64, 5))
    inputs[..., 3], inputs[..., 4] = 1, rng.uniform(-1, 1, 64)
    zero, chosen = np.zeros((1, 64)), grips(inputs[..., 4])
    rows = Batch(
        inputs, np.zeros((1, 64, 6)), zero, inputs, zero, zero, chosen[..., None], -chosen, zero
    )
    changes = {name: column(inputs[..., 4], chosen) for name, column in columns.items()}
    return Batch(*map(np.float32, rows._replace(**changes)))


def choices_after(keys, grips, **columns):
    """At a cue of -0.7 and of 0.7."""
    chosen, rng = settings(*SMALL, *keys).agent, np.random.default_rng(0)
    state = gripper_dqn.init_critic(chosen, 5, 1, rng)
    for _ in range(400):
        state, _ = gripper_dqn.update(chosen, state, batch(rng, grips, **columns).last())
    inputs = np.float32([[0, 0, 0, 1, -0.7], [0, 0, 0, 1, 0.7]])
    return gripper_dqn.best_grips(state.critic, inputs, 1)[:, 0].tolist()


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
        ["agent=bc", "agent.hidden_sizes=[32,32]"],
        lambda cue: np.where(cue < 0, CLOSE, STAY),
        imitate_grips=lambda cue, _: np.ones_like(cue),
        returns=lambda _, grips: grips,
    )
    assert found == [CLOSE, STAY]


def test_two_grippers_have_nine_choices_less_those_that_would_do_nothing():
    state = gripper_dqn.init_critic(settings(*SMALL).agent, 8, 2, np.random.default_rng(0))

    def possible(inputs):
        scores = gripper_dqn.values(state.critic, np.float32(inputs), 2)
        assert scores.shape == (9,)
        return gripper_dqn.choices(2)[scores > -1].tolist()

    assert possible([1, 0, 0, 0.2, 1, 0, 1, 1]) == [
        [CLOSE, STAY],
        [CLOSE, OPEN],
        [STAY, STAY],
        [STAY, OPEN],
    ]
    assert possible([1, 0, 1, 0.2, 1, 0, 1, 1]) == [[STAY, STAY], [STAY, OPEN]]
    assert possible([1, 0, 0, 0.2, 1, 0, 1, 0]) == [[CLOSE, STAY], [STAY, STAY]]
    assert possible([1, 0, 0, 0, 1, 0, 0, 0]) == [[STAY, STAY], [STAY, OPEN]]  # It missed.


def test_a_gripper_has_arrived_within_a_centimetre_of_its_own_arms_key_pose():
    inputs = np.zeros((2, 3 + 24), "f4")
    inputs[:, 3:15] = 5
    inputs[:, 9:12] = np.array([[0, 0.009, 0], [0, 0.009, 0.006]]) / OFFSET_UNIT[0]
    layout = ActionLayout((False, True))
    assert gripper_inputs(inputs, layout, is_sighted=True)[:, 3].tolist() == [1, 0]
    assert gripper_inputs(inputs, layout, is_sighted=False)[:, 3].tolist() == [1, 1]


def test_every_command_within_a_return_is_charged():
    layout, actions = ActionLayout((True, True)), np.zeros((4, 14), "f4")
    actions[1, 6], actions[2, [6, 13]], actions[:, 7] = CLOSE, OPEN, 0.5
    rows = transitions(episode("pppp", actions=actions), np.zeros((5, 1)), 2, 0.5, layout)
    assert_allclose(rows.toggles, [0.5, 2, 2, 0])
    assert rows.grips.tolist() == [[0, 0], [-1, 0], [1, 1], [0, 0]]
    assert rows.actions.shape == (4, 12) and np.all(rows.actions[:, 6] == 0.5)


def test_the_wait_just_before_an_operators_command_is_not_copied():
    actions = np.full((6, 7), 0.1, "f4") * [1, 1, 1, 1, 1, 1, 0]
    actions[4, 6] = CLOSE
    shown = episode("hhhhhh", "success", "demo", actions=actions)
    rows = transitions(shown, np.zeros((7, 1)), 1, 0.9, ActionLayout((True,)))
    assert rows.imitate.all() and rows.imitate_grips.tolist() == [1, 1, 0, 0, 1, 1]


def test_cloning_sees_successful_demonstrations_and_takeovers_only():
    replay = ReplayBuffer(100, 3, 0.9, ActionLayout())
    shown = episode("hhhh", "success", "demo")
    for item in (shown, dataclasses.replace(shown, end="abort"), episode("pphhp", "timeout")):
        replay.add_for_cloning(item, np.zeros((item.steps + 1, 1)))
    assert (len(replay.demo), len(replay.online)) == (6, 0)


def test_cloning_fits_the_operators_motions():
    chosen, rng = settings("agent=bc", *SMALL).agent, np.random.default_rng(0)
    state = cloning.init_agent(chosen, 5, 6, rng)
    for _ in range(400):
        rows = batch(
            rng, np.zeros_like, actions=lambda cue, _: np.repeat(0.5 * cue[..., None], 6, -1)
        )
        state, _ = cloning.update(chosen, state, rows)
    inputs = jax.numpy.array([[0, 0, 0, 1, -0.6], [0, 0, 0, 1, 0.6]])
    actions = squashed_gaussian(state.actor, inputs, np.zeros(6))[2]
    assert_allclose(actions, [[-0.3] * 6, [0.3] * 6], atol=0.08)


@pytest.mark.parametrize("moving", [0, 1])
def test_a_policy_keeps_the_arm_still_while_the_fingers_move(moving):
    chosen = settings("task=object_relocate", "agent.use_cameras=false", *SMALL)
    task, rng, seen = chosen.task, np.random.default_rng(0), episode().observation(0)
    fields = {"gripper_opening": 0.5, "gripper_closed": 1, "gripper_moving": moving}
    seen.state.update({name: np.float32([value]) for name, value in fields.items()})
    weights = policy_state_dict(Agent(chosen.agent, task.layout, 24, rng).to_arrays(), {})
    action = NeuralPolicy(task, weights).act(seen, np.zeros((2, 1, 1, 1)), rng)
    assert action[:6].any() != moving
