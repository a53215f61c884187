import dataclasses

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from builders import episode, poses, settings
from robot_rl.agents.keypoints import Example, fit_head, goal_offsets, init_head, position_errors_m
from robot_rl.agents.policy import agent_inputs, towards_goal
from robot_rl.runtime.head_training import is_credible


def blobs(count, seed):
    """Feature maps with one bright spot, which lies where the goal does."""
    places = np.random.default_rng(seed).uniform(-0.7, 0.7, (count, 2))
    x, y = np.meshgrid(*[np.linspace(-1, 1, 16)] * 2)
    squared = (x - places[:, 0, None, None]) ** 2 + (y - places[:, 1, None, None]) ** 2
    features = 5 * np.exp(-squared / 0.05)[:, None, :, :, None]
    offsets = np.pad(0.02 * places, ((0, 0), (0, 4)))
    return Example(features.astype("f2"), np.zeros((count, 3), "f4"), offsets.astype("f4"))


@given(st.lists(poses, min_size=1, max_size=4))
def test_each_frames_label_leads_to_the_last_pose(path):
    for pose, offset in zip(
        path, goal_offsets(np.array([p.as_array() for p in path])), strict=True
    ):
        assert_allclose(pose.moved(offset.astype(float)).distance_to(path[-1]), 0, atol=1e-5)


def test_the_head_learns_to_place_the_goal_and_then_doubts_a_false_success():
    rng, unseen, limits = np.random.default_rng(0), blobs(41, 1), settings().agent.keypoints
    head = init_head(rng, cameras=1, channels=1, per_camera=4)
    assert np.median(position_errors_m(head, unseen)) > 0.005
    head = fit_head(head, [blobs(300, 0)], 600, 5e-3, rng)
    assert np.median(position_errors_m(head, unseen)) < 0.001
    assert is_credible(head, unseen, limits)
    misplaced = dataclasses.replace(
        unseen, offsets=unseen.offsets + np.array([0, 0, 0.01, 0, 0, 0])
    )
    assert not is_credible(head, misplaced, limits)

    state = episode("p" * 40).state | {"rotation_rad": unseen.rotations_rad}
    heading = towards_goal(agent_inputs(head, state, unseen.features))
    clear = np.abs(unseen.offsets) > 0.002
    assert np.all(np.sign(heading[clear]) == np.sign(unseen.offsets[clear]))


def test_a_blind_agent_gets_only_the_arms_state():
    state = episode().state
    assert agent_inputs({}, state, blobs(4, 0).features).shape == (4, 18)
