"""A command's last episode can be corrected like any other."""

import json

from playwright.sync_api import expect

from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_labels
from robot_rl.data.run_directory import RunDirectory
from visitor import PATIENT, captioned_end, check_axes_and_start, state_is

LAST = "Last episode done"


def begin(visitor, *words):
    command = visitor.start(*words, "operator=keyboard", *PATIENT)
    check_axes_and_start(page := visitor.open(command))
    return command, page


def test_the_last_trial_is_relabelled_in_the_result_and_in_the_video(visitor, tiny_run):
    command, page = begin(visitor, "eval", f"run={tiny_run}", "episodes=1", "judge=operator")
    state_is(page, "Label the episode")
    page.keyboard.press("2")
    state_is(page, LAST)
    page.keyboard.press("4")
    expect(page.locator("#tally")).to_contain_text("1/1 trials, 1 autonomous")
    page.get_by_role("button", name="Finish").click()
    assert command.popen.wait() == 0 and "1 of 1 autonomous trials succeeded" in command.said
    expect(page.locator("#result")).to_contain_text("1 of 1 autonomous trials succeeded")
    assert page.locator("button:visible, dd:visible").count() == 0
    visitor.look_at(page, "ended")
    folder = max((tiny_run / "eval").iterdir())
    (trial,) = json.loads((folder / "result.json").read_text())["trials"]
    assert trial["end"] == "success" == captioned_end(folder / "video.mp4", trial["steps"])


def test_a_discarded_last_demonstration_is_recorded_anew(visitor, tmp_path):
    run = RunDirectory(tmp_path / "run")
    command, page = begin(visitor, "record", "run=run", "episodes=1", "task.max_steps=3000")
    for correction in ("3", "Enter"):
        state_is(page, "Your turn")
        page.keyboard.press("a")
        state_is(page, "You have the arm")
        page.keyboard.press("1")
        state_is(page, LAST)
        expect(page.locator("#tally")).to_contain_text("1/1 demonstrations")
        page.keyboard.press(correction)
    assert command.popen.wait() == 0
    reviews = map(load_labels(run).review, EpisodeStore(run.episodes_dir).paths)
    assert [review.dropped for review in reviews] == [True, False]


def test_a_label_on_the_last_online_episode_reaches_the_learner(visitor, tiny_run):
    run = RunDirectory(tiny_run)
    command, page = begin(visitor, "train", f"run={tiny_run}", "steps=61")
    state_is(page, LAST)
    page.keyboard.press("1")
    expect(page.locator("#last")).to_have_text("Last: success, by the operator")
    page.keyboard.press("Enter")
    assert command.popen.wait() == 0
    *_, last = EpisodeStore(run.episodes_dir).paths
    assert load_labels(run).review(last).verdict == "success"
