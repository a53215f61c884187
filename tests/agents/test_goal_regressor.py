import dataclasses
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from builders import episode, poses, settings
from robot_rl.agents.encoders import StateEncoder
from robot_rl.agents.goal.encoder import FIXED_POSE, GoalEncoder
from robot_rl.agents.goal.guidance import towards_goal
from robot_rl.agents.goal.labels import (
    fixed_subgoal_poses,
    goal_offsets,
    last_motions,
    segments,
    valid_segments,
)
from robot_rl.agents.goal.regressor import (
    OFFSET_UNIT,
    Example,
    View,
    fit_head,
    init_head,
    position_errors_m,
)
from robot_rl.agents.replay_buffer import Batch
from robot_rl.learner.goal_fitting import TrainableGoalEncoder, is_credible

TASK, KEYPOINTS = settings().task, settings().agent.keypoints


def new_head(rng, view, focus=KEYPOINTS.focus):
    return init_head(rng, view, 4, KEYPOINTS.readings, focus)


def encoder_of(task, heads):
    return GoalEncoder(task, {s + name: a for s, head in heads.items() for name, a in head.items()})


def blobs(count, seed, reach=0.7):
    """Feature maps with one bright spot, which lies where the goal does."""
    places = np.random.default_rng(seed).uniform(-reach, reach, (count, 2))
    x, y = np.meshgrid(*[np.linspace(-1, 1, 16)] * 2)
    squared = (x - places[:, 0, None, None]) ** 2 + (y - places[:, 1, None, None]) ** 2
    features = 5 * np.exp(-squared / 0.05)[:, None, :, :, None]
    offsets = np.pad(0.02 * places, ((0, 0), (0, 4)))
    view = View(features.astype("f2"), *(np.zeros((count, n), "f4") for n in (3, 0, 6, 7)))
    return Example(view, offsets.astype("f4"))


@given(st.lists(poses, min_size=1, max_size=4))
def test_each_frames_label_leads_to_the_last_pose(path):
    for pose, offset in zip(
        path, goal_offsets(np.array([p.as_array() for p in path])), strict=True
    ):
        assert_allclose(pose.moved(offset.astype(float)).distance_to(path[-1]), 0, atol=1e-5)


def test_the_head_learns_to_place_the_goal_and_then_doubts_a_false_success():
    rng, unseen, limits = np.random.default_rng(0), blobs(41, 1), KEYPOINTS.max_disagreement_m
    head = new_head(rng, unseen.view)
    assert np.median(position_errors_m(head, unseen)) > 0.005
    head = fit_head(head, [blobs(300, 0)], 600, 5e-3, rng)
    assert np.median(position_errors_m(head, unseen)) < 0.001
    assert is_credible(head, unseen, limits)
    misplaced = dataclasses.replace(
        unseen, offsets=unseen.offsets + np.array([0, 0, 0.01, 0, 0, 0])
    )
    assert not is_credible(head, misplaced, limits)
    assert is_credible(head, dataclasses.replace(misplaced, ended_by_operator=True), limits)

    encoder = encoder_of(TASK, {"": head})
    heading = towards_goal(encoder.offsets(encoder.encode(episode("p" * 40), unseen.view.features)))
    clear = np.abs(unseen.offsets) > 0.002
    assert np.all(np.sign(heading[clear]) == np.sign(unseen.offsets[clear]))


def test_a_window_keeps_out_a_look_alike_that_no_demonstration_showed():
    shown, unseen = blobs(300, 0, reach=0.2), blobs(41, 1, reach=0.2)
    unseen.view.features[:, :, -3:, -3:] = 5
    errors_m = []
    for focus in (0, KEYPOINTS.focus):
        rng = np.random.default_rng(0)
        head = new_head(rng, shown.view, focus)
        head = fit_head(head, [shown], 300, 5e-3, rng)
        assert head["window_focus"].any() == bool(focus)
        errors_m.append(np.median(position_errors_m(head, unseen)))
    assert errors_m[1] < 0.001 < 0.003 < errors_m[0]


def test_the_head_makes_up_for_a_camera_that_is_a_step_late():
    def late(example):
        motions = rng.normal(0, 0.002, example.offsets.shape).astype("f4")
        view = example.view._replace(last_motions=motions / OFFSET_UNIT)
        return Example(view, example.offsets - motions)

    rng = np.random.default_rng(0)
    shown, unseen = late(blobs(300, 0)), late(blobs(41, 1))
    head = fit_head(new_head(rng, shown.view), [shown], 600, 5e-3, rng)
    assert np.median(position_errors_m(head, unseen)) < 0.001


def test_the_last_motion_is_along_the_tools_axes():
    path = np.array([[0.5, 0, 0.1, 1, 0, 0, 0], [0.51, 0, 0.08, 1, 0, 0, 0]])
    assert_allclose(last_motions(path), [[0] * 6, [0.01, 0, 0.02, 0, 0, 0]], atol=1e-7)


def test_an_agent_without_cameras_gets_only_the_arms_state():
    assert StateEncoder(TASK).encode(episode(), blobs(4, 0).view.features).shape == (4, 18)


def test_the_guide_heads_for_the_goal_and_with_a_gripper_fades_and_waits_for_the_fingers():
    def guide(*keys):
        encoder = TrainableGoalEncoder(settings("agent=rlpd", *keys), None, [], {})
        batch = encoder.prepare(Batch(vectors, *[None] * 8), None)
        return batch.guide_actions, batch.guide_weights

    vectors = np.zeros((3, 3 + 12), "f4")
    vectors[:, 3], vectors[2, 2] = [0.1, 1.5, 1.5], 1  # The last is 3 cm away, with moving fingers.
    actions, weights = guide()
    assert_allclose(actions, 0.6 * np.tanh(8 * vectors[:, 3:9]))
    assert np.all(weights == 1)
    actions, weights = guide("task=usb_pick_insert")
    assert_allclose(actions[:, 0], 0.6 * np.tanh([0.25, 3.75, 0]), rtol=1e-5)
    assert_allclose(weights[:, 5], np.exp([-1 / 225, -1, 0]), rtol=1e-5)
    assert guide("agent.guidance_weight=0") == (None, None)


def gripping(closed):
    """An episode whose gripper is closed at each frame marked c."""
    item = episode("p" * (len(closed) - 1))
    flags = np.array([[letter == "c"] for letter in closed], "f4")
    fields = {"gripper_closed": flags, "gripper_opening": 1 - flags, "gripper_moving": 0 * flags}
    return dataclasses.replace(item, state=item.state | fields)


@pytest.mark.parametrize(("sources", "grasps"), [("p" * 11, 0), ("pppphhppppp", 1)])
def test_only_an_operators_gripper_command_teaches_a_subgoal(sources, grasps):
    item = dataclasses.replace(gripping("oooooocccccc"), sources=episode(sources).sources)
    cache = types.SimpleNamespace(get=lambda *_: blobs(12, 0).view.features)
    training = TrainableGoalEncoder(settings("task=usb_pick_insert"), cache, [], {})
    examples = training._examples([item], ("open/", "closed/"))
    assert (len(examples["open/"]), len(examples["closed/"])) == (grasps, 1)


@pytest.mark.parametrize(("spread_m", "is_fixed"), [(0.001, True), (0.01, False)])
def test_a_subgoal_that_never_moves_is_found_without_the_cameras(spread_m, is_fixed):
    rng, demos = np.random.default_rng(0), [gripping("oooccc") for _ in range(8)]
    for item in demos:
        item.tool_poses[:] = [0.5, rng.uniform(-spread_m, spread_m), 0.1, 1, 0, 0, 0]
    fixed = fixed_subgoal_poses(demos, ("open/", "closed/"))
    assert list(fixed) == [("open/", 0)] * is_fixed
    if is_fixed:
        view = blobs(6, 0).view._replace(tool_poses=np.tile([0.46, 0, 0.12, 1, 0, 0, 0], (6, 1)))
        head = new_head(rng, view) | {f"{FIXED_POSE}0": fixed["open/", 0]}
        encoder = encoder_of(TASK, {"open/": head})
        vectors = encoder.vectors(demos[0].state, view.tool_poses, view.features)
        offsets = encoder.offsets(vectors) * OFFSET_UNIT
        assert_allclose(offsets, [[0.04, 0, 0.02, 0, 0, 0]] * 6, atol=0.001)


def test_segments_end_at_gripper_commands_and_a_missed_grasp_is_left_out():
    item = gripping("ooccooocc")
    assert [(segment.gripper_state, segment.frames.stop) for segment in segments(item)][:2] == [
        ("open/", 2),
        ("closed/", 4),
    ]
    sound = valid_segments(item, ("open/", "closed/"))
    assert [segment.frames for segment in sound] == [slice(4, 7), slice(7, 9)]
    assert valid_segments(item, ("open/", "closed/", "open/")) == []


def test_each_frame_is_read_by_the_head_for_its_grip():
    task, item = settings("task=object_relocate").task, gripping("ocoocc")
    view = GoalEncoder(task, {}).view(item.state, item.tool_poses, blobs(6, 0).view.features)
    heads = {
        grip: new_head(np.random.default_rng(len(grip)), view) for grip in ("open/", "closed/")
    }
    both, is_closed = (
        encoder_of(task, heads).encode(item, view.features),
        item.state["gripper_closed"] > 0,
    )
    only = {
        grip: encoder_of(task, {grip: heads[grip]}).encode(item, view.features) for grip in heads
    }
    assert not np.allclose(only["open/"], only["closed/"], atol=1e-3)
    assert_allclose(both, np.where(is_closed, only["closed/"], only["open/"]), atol=1e-5)
