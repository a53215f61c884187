import zipfile

import numpy as np
import pytest

from builders import episode
from robot_rl.console.episode_folder import EpisodeFolder
from robot_rl.console.progress import progress
from robot_rl.console.review import row
from robot_rl.core.episode import Origin
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.labels import save_scores, update_review
from robot_rl.data.metrics import append_to_log, logged_values
from robot_rl.data.run_directory import RunDirectory


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path)


def indexed(run):
    return EpisodeIndex.load(run).episodes()


def add(run, *arguments, times=1, review=None, **fields):
    for _ in range(times):
        item = episode(*arguments, **fields)
        EpisodeStore(run.episodes_dir).add(item.id, encode_episode(item))
        if review:
            update_review(run, item.id, review)
    return item


def test_curves_keep_assisted_dropped_and_corrected_successes_out_of_the_autonomous(run):
    add(run, "hh", "success", "demo")
    add(run, "p" * 6, "success")
    add(run, "ppphhh", "success")
    add(run, "p" * 6, "success", review={"dropped": True})
    add(run, "p" * 6, "success", review={"verdict": "failure"})
    shown = progress(indexed(run), {}, 10, False)
    assert shown["minutes"] == pytest.approx([0.01, 0.02, 0.04])
    assert shown["unaided_success"] == [1, 0.5, 0.333]
    assert shown["operator_steps"] == [0, 0.25, 0.167]
    assert shown["cycle_s"] == [pytest.approx(0.6), None, None]


@pytest.mark.parametrize(
    ("sources", "end", "review", "values", "hint"),
    [
        ("p" * 100, "success", None, {1200: 0.7}, None),
        ("p" * 100, "timeout", None, {1200: 0.7}, "No reward for 2.0 robot minutes"),
        ("h" * 80 + "p" * 20, "success", None, {1200: 0.7}, "80% of recent steps"),
        ("p" * 100, "success", None, {300: 0.7}, "1.5 robot minutes behind"),
        ("p" * 100, "success", None, {1200: 3.0}, "diverging"),
        ("pp", "success", {"verdict": "failure"}, {}, "classifier in 12 of the last 12"),
        ("pp", "fault", None, {}, "ended in a fault"),
    ],
)
def test_a_hint_comes_only_with_its_own_cause(run, sources, end, review, values, hint):
    add(run, sources, end, times=12, review=review, judge="classifier")
    hints = progress(indexed(run), values, 10, True)["hints"]
    assert [hint in each for each in hints] == ([True] if hint else [])


def test_the_rates_name_their_judge_its_error_and_the_truth_when_that_differs(run):
    fired = {"judge": "classifier", "simulator_success": False}
    add(run, "pp", "success", times=9, **fired)
    add(run, "pp", "success", review={"verdict": "failure", "asked": "first"}, **fired)
    add(run, "pp", "success", review={"verdict": "failure", "asked": "doubtful"}, **fired)
    confirmed = {"verdict": "success", "success_frame": 2, "asked": "random"}
    add(run, "pp", "success", review=confirmed, judge="classifier", simulator_success=True)
    add(run, "pp", "success", review={"pending": "unfamiliar"}, **fired)
    shown = progress(indexed(run), {}, 10, False)
    assert (shown["judge"], shown["true_success"][-1]) == ("classifier", 1 / 13)
    assert "rejected 1 of 2 sampled successes, so 9% to 91%" in shown["verdicts"]
    assert "2 found a false" in shown["verdicts"] and "wait in Review: 1" in shown["verdicts"]
    assert "77% of the last 13" in shown["hints"][0] and "but 8%" in shown["hints"][0]
    assert row(indexed(run)[-1])["doubt"]["why"] == "pending"


def test_corrected_then_relabelled_then_unsure_frames_come_first(run):
    def scored(*probabilities, **options):
        scores = np.array(probabilities, np.float32)
        return add(run, "ppp", "success", success_probabilities=scores, **options)

    scored(0, 0.99, 0.99, judge="classifier")
    scored(0.3, 1, 1, judge="classifier")
    scored(0, 0.55, 1, judge="classifier")
    taken_back = scored(0, 1, 1, judge="classifier")
    scored(0, 0, 0, judge="operator", review={"verdict": "success", "success_frame": 2})
    save_scores(run, {}, {taken_back.id: None})
    doubtful = [each for each in map(row, indexed(run)) if each["doubt"]]
    doubtful.sort(key=lambda each: each["doubt"]["rank"])
    assert [
        (each["number"], each["doubt"]["why"], each["doubt"]["frame"]) for each in doubtful
    ] == [
        (4, "corrected", 2),
        (3, "relabelled", 3),
        (2, "unsure", 2),
        (1, "unsure", 1),
    ]


@pytest.mark.parametrize("steps", [2, 5000])
def test_a_summary_is_the_same_from_the_comment_and_from_the_arrays(run, steps):
    scores = np.full(steps, 0.123, np.float32)
    add(run, "ph" * (steps // 2), "success", success_probabilities=scores, judge="operator")
    (first,) = indexed(run)
    assert (first.recorded.human_steps, first.probabilities) == (steps // 2, [0.123] * steps)
    with zipfile.ZipFile(first.path, "a") as archive:
        assert (b"{" in archive.comment) == (steps == 2)  # A long one keeps only its checksum.
        archive.comment = b""
    assert indexed(run) == [first]


def test_the_value_log_survives_a_kill_and_a_resume(tmp_path):
    for steps, value in ((10, 0.1), (20, 0.2), (20, 0.3)):
        append_to_log(tmp_path / "log", steps, {"learner/value": value, "recent/faults": 0})
    with (tmp_path / "log").open("a") as file:
        file.write('{"learned_st')
    assert logged_values(tmp_path / "log") == {10: 0.1, 20: 0.3}


def test_the_list_tells_pictures_for_the_classifier_from_episodes_that_somebody_drove(run):
    add(run, "hh", "success", "demo")
    add(run, "hh", "success", "demo", origin=Origin("serl", "demos.pkl"))
    add(run, "hh", "abort", "demo", origin=Origin("serl", "success_images.pkl", labelled="before"))
    assert [row(entry)["is_pictures"] for entry in indexed(run)] == [False, False, True]


def test_an_episode_counts_as_damaged_from_its_quarantine_until_it_is_restored(run):
    item, folder = add(run, "pp"), EpisodeFolder(run)
    store = EpisodeStore(run.episodes_dir)
    moved = store.quarantine(item.id)
    assert not folder.refresh() and [*folder.damaged_episodes()] == [moved]
    store.add(item.id, encode_episode(item))
    assert folder.refresh() and not folder.damaged_episodes()
