"""The base policy's feedback on the predicted goal pose."""

import numpy as np
import pytest

from builders import episode
from robot_rl.agents.base_policy import feedback
from robot_rl.agents.base_policy.examples import NEXT_ACTIONS, TARGETS, Examples, with_pulls
from robot_rl.agents.base_policy.fitting import Part, fitted
from robot_rl.agents.base_policy.network import Network
from robot_rl.agents.plugins import NO_PLUGINS

FRAMES = np.arange(30)
CLOSING, WAITING = 0.8**FRAMES, np.where(FRAMES < 25, 1.0, 0.0)


def approach(*axes, gripper_states=("",) * 30, is_near=True):
    offsets, states = np.transpose(axes), np.array(gripper_states)
    return feedback.approach(offsets, states, 8, np.full(30, is_near))


def directions(*axes, gripper_states=("",) * 30):
    return approach(*axes, gripper_states=gripper_states).pulls


def test_an_axis_is_pulled_only_once_the_operator_closes_in_on_it():
    found = directions(-CLOSING, WAITING)
    assert found[0] == pytest.approx([-1, 0], abs=1e-3)
    assert not found[:15, 1].any() and found[15:25, 1].min() > 0.99


def test_no_axis_is_pulled_before_a_detour_has_ended():
    found = directions(CLOSING, np.sin(np.pi * FRAMES / 29))
    assert not found[:9].any() and found[20].all()


def test_outside_the_radius_nothing_is_pulled_and_only_what_leads_away_is_a_detour():
    found = approach(CLOSING, np.sin(np.pi * FRAMES / 29), is_near=False)
    assert not found.pulls.any() and found.is_direct[:, 0].all()
    assert not found.is_direct[:9, 1].any() and found.is_direct[15:, 1].all()


def test_the_next_subgoal_is_no_detour():
    offsets = np.r_[CLOSING[:15], 3 * CLOSING[:15]]
    assert directions(offsets, gripper_states=["open/"] * 15 + ["closed/"] * 15)[:10].all()


def test_after_a_detour_only_the_final_approach_is_pulled():
    def radius_m(lift_m):
        poses = np.tile([0.5, 0, 0.1, 1, 0, 0, 0], (30, 1))
        poses[:, 0] += 0.2 * FRAMES / 29
        poses[:, 2] += lift_m * np.sin(np.pi * FRAMES / 29)
        return feedback.pull_radii_m([episode("h" * 29, "success", tool_poses=poses)])[""]

    assert radius_m(0.01) == np.inf and radius_m(0.05) == pytest.approx(0.04)


def test_only_the_operators_next_actions_are_pulled():
    actions = np.full((3, TARGETS, 1), 0.8, "f4")
    shown = Examples(None, None, actions, None, np.r_[True, False, True], None)
    pulled = with_pulls(shown, np.array([[1], [1], [0]]))
    assert np.all(pulled.actions[0, :NEXT_ACTIONS] == 1)
    assert np.all(pulled.actions[0, NEXT_ACTIONS:] == actions[0, 0])
    assert np.all(pulled.actions[1:] == actions[1:])


def test_an_error_is_corrected_though_no_demonstration_had_it_so_late():
    rng, network = np.random.default_rng(0), Network(0, NO_PLUGINS)
    progress = np.tile(FRAMES / 15, 8)
    errors = np.outer(rng.uniform(-1, 1, 8), 0.7**FRAMES).ravel()

    def states(progress, errors):
        return np.c_[progress, errors, np.tanh(8 * errors)].astype("f4")

    actions = np.broadcast_to(0.5 * errors[:, None, None], (240, TARGETS, 1)).astype("f4")
    none = np.empty((240, 0), "f4")
    always = np.ones(240, bool)
    shown = Examples(none, states(progress, errors), actions, none, always, always[:, None])
    params = network.init(rng, shown, [32, 32], 0, "none", has_goal=True)
    params = fitted(network, params, None, [Part(shown, 1)], 400, 1.5e-3, rng)
    late = network.predict(params, None, none[:2], states([2, 2], np.r_[-0.5, 0.5]))
    assert late.actions[:, 0, 0] == pytest.approx([-0.25, 0.25], abs=0.07)


def test_a_detour_is_cloned_at_its_full_size():
    rng, network = np.random.default_rng(0), Network(0, NO_PLUGINS)
    states = np.c_[rng.uniform(-1, 1, 480), np.zeros((480, 2))].astype("f4")
    lifts = rng.normal(0.5, 0.25, (480, 1, 1)).astype("f4")  # No offset explains them.
    actions, none = np.broadcast_to(lifts, (480, TARGETS, 1)), np.empty((480, 0), "f4")

    def cloned(is_direct):
        marks = np.ones(480, bool), np.full((480, 1), is_direct)
        shown = Examples(none, states, actions, none, *marks)
        params = network.init(rng, shown, [32, 32], 0, "none", has_goal=True)
        params = fitted(network, params, None, [Part(shown, 1)], 400, 1.5e-3, rng)
        return network.predict(params, None, none, states).actions[:, 0].mean()

    assert cloned(False) == pytest.approx(0.5, abs=0.04) and cloned(True) < 0.42
