import pytest

from builders import episode
from robot_rl.data.episode_file import summary_of
from robot_rl.learner.stalls import StallWatch, stall_message


def many(count, sources, end):
    return [summary_of(episode(sources, end))] * count


@pytest.mark.parametrize(
    ("sources", "end", "cause"),
    [
        ("pppp", "fault", "100% ended in a fault"),
        ("pppp", "timeout", "Intervene where it goes wrong"),
        ("ppph", "timeout", "Check that the reward sees a success"),
        ("phhh", "success", "The operator drives 75%"),
        ("ppph", "success", "Check that a camera shows"),
    ],
)
def test_a_stall_is_reported_with_its_likely_cause(sources, end, cause):
    assert cause in stall_message(many(40, sources, end), has_operator=True)


def test_a_run_that_is_young_improving_or_good_has_not_stalled():
    assisted, alone = many(20, "pphh", "success"), many(20, "pppp", "success")
    needing_less = assisted + many(20, "ppph", "success")
    for finished in (assisted, needing_less, assisted + assisted[:15] + alone[:5], alone + alone):
        assert stall_message(finished, has_operator=True) is None


def test_the_warning_is_not_repeated_at_each_episode(capsys):
    watch = StallWatch()
    for count in range(1, 100):
        watch.check(many(count, "pp", "timeout"), count, has_operator=False)
    assert capsys.readouterr().err.count("Add demonstrations") == 2
