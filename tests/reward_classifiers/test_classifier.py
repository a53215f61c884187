import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import episode, settings
from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError
from robot_rl.reward_classifiers.calibration import (
    Scored,
    calibrated_threshold,
    confirmed_scores,
    count_errors,
)
from robot_rl.reward_classifiers.model import SuccessNet
from robot_rl.reward_classifiers.relabel import relabel
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.reward_classifiers.training import Labelled, split, train_classifier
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
    return [reward.succeeded(Observation({"features": frame}, {}, {}, ())) for frame in frames]


@given(st.integers(3, 30), st.integers(0, 15), st.integers(0, 1000))
def test_whole_episodes_are_held_out_and_each_part_has_a_success(successes, misses, seed):
    items = recording(successes, misses)
    parts = split(items, np.random.default_rng(seed))
    assert sorted(id(item) for part in parts for item in part) == sorted(map(id, items))
    assert all(any(item.labels.any() for item in part) for part in parts)


@given(st.lists(frames.map(scored), min_size=1, max_size=5))
def test_the_threshold_lets_no_calibration_frame_pass_falsely(episodes):
    threshold = calibrated_threshold(episodes)
    assert count_errors(episodes, threshold)["false_successes"] == 0
    assert threshold >= 0


def test_the_threshold_is_midway_between_the_classes():
    assert calibrated_threshold([scored([(2.0, False), (4.0, True), (8.0, True)])]) == 5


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
    logits = SuccessNet.from_arrays(classifier.arrays).logits(features(labels, seed=99))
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
    fooling = split(items, np.random.default_rng(0))[2][-1]
    fooling.copies[0][:] = features([True] * 8)
    _, report = train_classifier(items, SETTINGS, np.random.default_rng(0))
    assert fooling.episode.id in report["split"]["test"]
    assert (report["test"]["false_successes"], report["false_successes_per_episode"]) == (1, 0.5)


def test_a_classifier_that_would_never_give_a_reward_is_refused():
    never = dataclasses.replace(SETTINGS, condition=Condition("tool_position_m", "z", low=1.0))
    with pytest.raises(InputError, match="accepts none of the held-out successes"):
        train_classifier(recording(5, 3), never, np.random.default_rng(0))


def test_one_corrected_success_is_unlearned_and_similar_ones_lose_their_reward(classifier):
    """A look-alike has the first channel lit too, but also the second."""
    shown = np.array([False] * 6 + [True] * 2)
    seen = {}

    def online(end, is_look_alike, judge="classifier"):
        item = episode("p" * 7, end, judge=judge, success_probabilities=shown[1:].astype(float))
        seen[item.id] = features(shown, seed=len(seen) + 50)
        seen[item.id][shown, ..., 1] += 3 * is_look_alike
        return item

    wrong, alike, right = (online("success", each) for each in (True, True, False))
    missed, called = online("timeout", False), online("success", True, "operator")
    stored = [wrong, alike, right, missed, called]
    assert relabel(classifier, stored, lambda item: seen[item.id], RewardSettings())[1] == {
        missed.id: 7
    }
    correction = Labelled(wrong, np.zeros(8, bool), [seen[wrong.id]])
    rng = np.random.default_rng(0)
    retrained, report = train_classifier([*recording(30, 30), correction], SETTINGS, rng)
    assert wrong.id in report["split"]["fit"]
    _, relabelled = relabel(retrained, stored, lambda item: seen[item.id], RewardSettings())
    assert relabelled == {wrong.id: None, alike.id: None, missed.id: 7}
