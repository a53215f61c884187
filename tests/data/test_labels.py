from dataclasses import replace

import pytest

from builders import episode
from robot_rl.core.errors import InputError
from robot_rl.data.labels import Labels, Review, labels_stamp, load_labels, update_review
from robot_rl.data.run_directory import RunDirectory

SUCCESS, FAILURE = Review(verdict="success", success_frame=2), Review(verdict="failure")
UNSEEN = object()


@pytest.mark.parametrize(
    ("recorded", "review", "relabelled", "end", "rewards", "terminal"),
    [
        ("success", Review(note="fine"), UNSEEN, "success", [0, 0, 1], True),
        ("success", FAILURE, UNSEEN, "failure", [0, 0, 0], True),
        ("success", SUCCESS, None, "success", [0, 1], True),
        ("success", Review(), None, "timeout", [0, 0, 0], False),
        ("timeout", SUCCESS, UNSEEN, "success", [0, 1], True),
        ("timeout", Review(), 1, "success", [1], True),
        ("success", Review(pending="short"), UNSEEN, "timeout", [0, 0, 0], False),
        ("success", replace(SUCCESS, pending="short"), UNSEEN, "success", [0, 1], True),
        ("timeout", FAILURE, 1, "timeout", [0, 0, 0], False),
    ],
)
def test_rewards_follow_the_operator_then_the_classifier_then_the_record(
    recorded, review, relabelled, end, rewards, terminal
):
    item = episode("ppp", recorded)
    labels = Labels({item.id: review}, {} if relabelled is UNSEEN else {item.id: relabelled})
    learned = labels.for_learning(item)
    assert (learned.end, learned.rewards.tolist(), learned.is_terminal) == (end, rewards, terminal)
    assert len(learned.tool_poses) == len(learned.images["wrist"]) == len(rewards) + 1
    assert labels.effective(item).steps == 3  # Robot time is spent all the same.


def test_a_drop_can_be_undone_and_keeps_the_rest_of_the_review(tmp_path):
    run, item, stamps = RunDirectory(tmp_path), episode("ppp", "timeout"), []
    for changes in (vars(SUCCESS), {"dropped": True}, {"dropped": False}):
        update_review(run, item.id, changes)
        stamps.append(labels_stamp(run))
        assert (load_labels(run).for_learning(item) is None) == changes["dropped"]
    assert load_labels(run).reviews == {item.id: SUCCESS}
    assert stamps[0] != stamps[1] != stamps[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "damaged"),
        ('{"format_version": 1, "verdict": "fine"}', "damaged"),
        ('{"format_version": 2}', "Upgrade robot-rl"),
    ],
)
def test_a_review_that_cannot_be_read_is_named(tmp_path, text, cause):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews" / "deadbeef.json").write_text(text)
    with pytest.raises(InputError, match=f"deadbeef.json.*{cause}"):
        load_labels(RunDirectory(tmp_path))
