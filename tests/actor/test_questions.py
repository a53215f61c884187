from collections import Counter

import numpy as np

from builders import episode, settings
from robot_rl.actor.questions import reason_to_ask

SUCCESS, TIMEOUT = (episode("pp", end, judge="classifier") for end in ("success", "timeout"))


def reasons(episodes, doubtful_every):
    rng, found, rules = np.random.default_rng(0), [], settings().verdicts
    for index, each in enumerate(episodes):
        given, is_doubtful = sum(map(bool, found)), index % doubtful_every == doubtful_every - 1
        found.append(reason_to_ask(each, is_doubtful, given, index / len(episodes), rules, rng))
    return found


def test_the_first_successes_are_asked_about_then_doubtful_ones_and_a_few_at_random():
    found = reasons([SUCCESS] * 150, doubtful_every=25)
    assert found[:10] == ["first"] * 10
    counts = Counter(found[10:])
    assert 3 <= counts["random"] <= 12 and all(found[24::25]) and counts["doubtful"] <= 6


def test_a_doubtful_classifier_gets_30_verdicts_and_not_all_of_them_at_the_start():
    found = reasons([TIMEOUT, SUCCESS] * 200, doubtful_every=1)
    assert sum(map(bool, found)) == 30 and any(found[60:])


def test_nobody_is_asked_about_a_fault_or_about_their_own_label():
    own, fault = (
        episode("pp", "success", judge="operator"),
        episode("pp", "fault", judge="classifier"),
    )
    assert not any(reasons([own, fault] * 50, doubtful_every=1))
