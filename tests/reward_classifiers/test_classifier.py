import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import episode, settings
from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data.labels import Review
from robot_rl.reward_classifiers import diagnosis
from robot_rl.reward_classifiers.calibration import (
    Scored,
    calibrated_threshold,
    confirmed_scores,
    count_errors,
)
from robot_rl.reward_classifiers.labelled import Labelled, labelled_frames
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.reward_classifiers.relabel import relabel
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.reward_classifiers.training import error_on_verdicts, split, train_classifier
from robot_rl.settings.schema.reward import Condition, RewardSettings

SETTINGS = settings("classifier.updates=60").classifier
frames = st.lists(st.tuples(st.floats(-20, 20), st.booleans()), min_size=1, max_size=10)


def scored(pairs):
    return Scored(*map(np.array, zip(*pairs, strict=True)))


def features(labels, seed=0):
    """Noise, with the first channel lit on success."""
    values = np.random.default_rng(seed).normal(0, 0.3, (len(labels), 1, 8, 8, 4))
    values[np.array(labels, bool), ..., 0] += 3
    return values.astype(np.float16)


def recording(successes, misses):
    outcomes = [True] * successes + [False] * misses
    labels = [np.array([False] * 5 + [outcome] * 3) for outcome in outcomes]
    return [
        Labelled(episode("h" * 7, kind="demo"), y, [features(y, seed)])
        for seed, y in enumerate(labels)
    ]


@pytest.fixture(scope="module")
def classifier():
    return train_classifier(recording(5, 3), SETTINGS, np.random.default_rng(0))[0]


def reward_on_features(classifier):
    return ClassifierReward(classifier, lambda observation: observation.images["features"])


def decisions(reward, labels):
    reward.begin_episode()
    frames = features(labels, seed=99)
    poses = episode().observation(0).tool_poses
    return [reward.succeeded(Observation({"features": frame}, {}, {}, poses)) for frame in frames]


@given(st.integers(3, 30), st.integers(0, 15), st.integers(0, 1000))
def test_whole_episodes_are_held_out_and_each_part_has_a_success(successes, misses, seed):
    items = recording(successes, misses)
    parts = split(items, np.random.default_rng(seed))
    assert sorted(id(item) for part in parts for item in part) == sorted(map(id, items))
    assert all(any(item.labels.any() for item in part) for part in parts)


@given(st.lists(frames.map(scored), min_size=1, max_size=5))
def test_the_threshold_is_never_under_a_probability_of_one_half(episodes):
    assert calibrated_threshold(episodes) >= 0


@pytest.mark.parametrize(
    ("negative", "positive", "threshold"), [(-5, 8, 2.5), (3.2, 8, 3.5), (-5, 1.2, 1), (7, 8, 2.5)]
)
def test_the_threshold_moves_only_where_that_saves_an_error(negative, positive, threshold):
    assert calibrated_threshold([scored([(negative, False), (positive, True)])]) == threshold


def test_errors_are_counted_by_episode_at_the_first_frame_to_pass():
    episodes = [
        scored([(1, False), (1, False), (1, True)]),  # One frame early is false, and counts once.
        scored([(-1, False), (1, True)]),
        scored([(-1, False), (-1, True)]),
        scored([(-1, False)]),
    ]
    expected = {"episodes": 4, "successes": 3, "false_successes": 1, "missed_successes": 1}
    assert count_errors(episodes, 0) == expected


def test_one_frame_is_not_enough_and_the_count_does_not_cross_episodes(classifier):
    reward = reward_on_features(classifier)
    assert decisions(reward, [1, 0, 1, 1, 0, 1]) == [False, False, False, True, False, False]
    assert decisions(reward, [1]) == [False]


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_the_live_reward_decides_as_the_report_assumes(classifier, labels):
    poses = episode("p" * 8).tool_poses[: len(labels)]
    logits = Classifier(classifier).logits(features(labels, seed=99), poses)
    offline = confirmed_scores(logits, 2) > classifier.metadata["threshold_logit"]
    assert decisions(reward_on_features(classifier), labels) == offline.tolist()


@pytest.mark.parametrize(
    ("bounds", "passes"),
    [({"high": 0.11}, True), ({"high": 0.09}, False), ({"low": 0.11}, False), ({"low": 0}, True)],
)
def test_a_condition_on_the_arm_can_veto(classifier, bounds, passes):
    condition = {"field": "tool_position_m", "axis": "z", **bounds}
    vetoing = dataclasses.replace(
        classifier, metadata=classifier.metadata | {"condition": condition}
    )
    reward = ClassifierReward(vetoing, lambda observation: features([True])[0])
    at_10_cm = episode().observation(0)
    assert [reward.succeeded(at_10_cm) for _ in range(2)] == [False, passes]


def test_the_report_shows_a_fault_that_only_the_test_episodes_have():
    items = recording(5, 5)
    fooling = split(items, np.random.default_rng(0)).test[-1]
    fooling.copies[0][:] = features([True] * 8)
    _, report = train_classifier(items, SETTINGS, np.random.default_rng(0))
    assert fooling.episode.id in report["split"]["test"]
    assert (report["test"]["false_successes"], report["false_successes_per_episode"]) == (1, 0.5)


def test_a_classifier_that_would_never_give_a_reward_is_refused():
    never = dataclasses.replace(SETTINGS, condition=Condition("tool_position_m", "z", low=1.0))
    with pytest.raises(InputError, match="accepts none of the held-out successes"):
        train_classifier(recording(5, 3), never, np.random.default_rng(0))


def test_rejected_successes_are_unlearned_and_similar_ones_lose_their_reward(classifier):
    """A look-alike has the first channel lit too, but also the second."""
    shown, seen = np.array([False] * 6 + [True] * 2), {}

    def online(end, is_look_alike, judge="classifier"):
        item = episode("p" * 7, end, judge=judge)
        item.tool_poses[0, 0] += len(seen) / 1000  # So that other members leave them out.
        seen[item.id] = features(shown, seed=len(seen) + 50)
        seen[item.id][shown, ..., 1] += 3 * is_look_alike
        return item

    def relabelled(model):
        get = lambda item: seen[item.id]  # noqa: E731
        return relabel(model, stored, get, RewardSettings(), StateDict({}, {}))[1]

    *wrong, alike = (online("success", True) for _ in range(4))
    missed, called = online("timeout", False), online("success", True, "operator")
    stored = [alike, online("success", False), missed, called]
    assert relabelled(classifier) == {missed.id: 7}
    items = recording(10, 5) + [Labelled(e, np.zeros(8, bool), [seen[e.id]]) for e in wrong]
    retrained, _ = train_classifier(items, SETTINGS, np.random.default_rng(0))
    assert relabelled(retrained) == {alike.id: None, missed.id: 7}
    assert error_on_verdicts(retrained, items) < 0.2 < 0.8 < error_on_verdicts(classifier, items)


def test_a_verdict_is_scored_by_a_member_that_has_not_learned_it():
    marked = features([False] * 6 + [True] * 2, seed=50)
    marked[6:, ..., 1] += 3
    items = [*recording(5, 3), Labelled(episode("p" * 7), np.zeros(8, bool), [marked])]
    model, report = train_classifier(items, SETTINGS, np.random.default_rng(0))
    assert Classifier(model).logits(marked, items[-1].episode.tool_poses)[-1] < 0
    assert error_on_verdicts(model, items) > 0.5 and report["disputed"] == [items[-1].episode.id]


@pytest.mark.parametrize("tells", [False, True])
def test_the_tools_position_is_read_only_if_held_out_episodes_show_that_it_helps(tells):
    items = recording(8, 8)
    for item in items[8:] if tells else ():  # These look like successes, but stop 1 cm short.
        item.copies[0][5:, ..., 0] += 3
        item.episode.tool_poses[:, 2] += 0.01
    longer = dataclasses.replace(SETTINGS, updates=120)
    _, report = train_classifier(items, longer, np.random.default_rng(0))
    assert (report["reads_pose"], report["test"]["false_successes"]) == (tells, 0)


def test_a_confirmation_labels_the_last_frame_and_not_those_just_before():
    item = episode("p" * 10, "success")
    reviews = {item.id: Review(verdict="success", success_frame=10)}
    ((_, labels, sure),) = labelled_frames([item], None, reviews, settings().record)
    assert (sure.tolist(), labels[sure].tolist()) == ([0, 1, 2, 3, 4, 10], [False] * 5 + [True])


def test_cameras_that_do_not_show_success_are_refused_even_if_the_pose_does():
    items = recording(8, 0)
    for seed, item in enumerate(items):
        item.copies[0][:] = features([False] * 8, seed)
        item.episode.tool_poses[item.labels, 2] -= 0.03
    with pytest.raises(InputError, match=r"cameras do not show success.*aim a camera"):
        train_classifier(items, SETTINGS, np.random.default_rng(0))


def test_labels_of_one_class_get_a_message_that_says_what_to_record():
    items = recording(4, 0)
    assert "Record near misses" in diagnosis.warnings(items, [])[0]
    assert diagnosis.warnings(recording(4, 1), []) == []
    for item in items:
        item.labels[:] = True
    with pytest.raises(InputError, match="every labelled frame shows success"):
        train_classifier(items, SETTINGS, np.random.default_rng(0))
