"""From an empty folder to a result, by keys and clicks alone."""

import json
import re

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from builders import SMALL_RUN, robot_rl, wait_for
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_labels
from robot_rl.data.model_files import replacing_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from visitor import PATIENT, check_axes_and_start, hold_until, state_is, tool_mm

NAME = "touch <img src=x onerror=alert(1)> ${x} é"
NOTE = "<script>alert(1)</script> & 1e3"
SPEED = 0.7
PRESSING = "parseFloat(document.querySelector('#force output').textContent) >= 8"


def test_teach_record_review_train_relabel_and_evaluate(visitor, tmp_path):
    """The task is to touch the socket's rim, which a held key can show."""
    run = RunDirectory(tmp_path / "run")
    teach(visitor, tmp_path)
    record_and_review(visitor, run)
    train(visitor, run)
    evaluate_and_read(visitor, run)


def stored(run, kind):
    return [e for e in EpisodeStore(run.episodes_dir).without_images() if e.kind == kind]


def set_field(page, key, *values):
    for index, value in enumerate(values):
        field = page.locator(f"input[name='{key}']").nth(index)
        field.select_text()
        field.press_sequentially(str(value))
        field.press("Enter")


def teach(visitor, folder):
    still = "task.scene.spread_m=0", "task.scene.spread_rad=0"
    command = visitor.start("teach", "to=touch.yaml", *still, *PATIENT)
    page = visitor.open(command)
    check_axes_and_start(page)
    state_is(page, "You have the arm")
    for key, there in (("w", f"{tool_mm(0)} > 530"), ("a", f"{tool_mm(1)} > 30")):
        hold_until(page, key, there)
    page.click("#capture-corner")
    expect(page.locator("#corners")).to_contain_text("Now capture the opposite corner")
    expect(page.locator("#problem")).to_be_hidden()
    for key, there in (("s", f"{tool_mm(0)} < 500"), ("d", f"{tool_mm(1)} < 0")):
        hold_until(page, key, there)
    page.click("#capture-corner")
    expect(page.locator("#problem")).to_contain_text("outside the workspace")
    expect(page.locator("#save")).to_be_disabled()
    page.click("#capture-start")
    page.click("#capture-waypoint")
    expect(page.locator("#waypoints li")).to_have_count(1)
    expect(page.locator("input[name='reset.position_m']").nth(1)).to_have_value(re.compile("^-"))
    expect(page.locator("input[name='limits.low_m']").nth(1)).to_have_value(re.compile("^-"))
    expect(page.locator("#corners")).to_contain_text("2 captured corners")
    page.click("#undo-waypoint")
    # How far a held key took the arm depends on the machine, so the numbers are typed over.
    set_field(page, "limits.low_m", 420, -80, 75)
    set_field(page, "limits.high_m", 580, 80, 170)
    set_field(page, "reset.position_m", 512, 0, 125)
    set_field(page, "reset.spread_m", 0, 0, 0)
    set_field(page, "reset.retract_m", 20)
    set_field(page, "max_steps", 3000)  # With the next, so that only this test ends an episode.
    set_field(page, "limits.force_n", 500)
    page.locator("#task-name").select_text()
    page.locator("#task-name").press_sequentially(NAME)
    area = page.locator(".croppable").first.bounding_box()
    page.mouse.move(area["x"] + 0.1 * area["width"], area["y"] + 0.1 * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + 0.9 * area["width"], area["y"] + 0.5 * area["height"], steps=3)
    page.mouse.up()
    expect(page.get_by_text("No crop").first).to_be_enabled()
    page.click("#preview")
    command.says("The preview reached the start.")
    page.click("#capture-waypoint")
    expect(page.locator("#waypoints li")).to_have_count(1)
    page.click("#save")
    state_is(page, "Finished")
    expect(page.locator("#result")).to_contain_text("Saved touch.yaml. Next: robot-rl record")
    assert command.popen.wait() == 0
    page.close()
    task = yaml.safe_load((folder / "touch.yaml").read_text())["task"]
    assert (task["name"], task["reset"]["position_m"]) == (NAME, [0.512, 0, 0.125])
    assert task["reset"]["waypoints"][0][:3] == pytest.approx([0.512, 0, 0.125], abs=0.004)
    assert task["crops"] == {"wrist_front": pytest.approx([0.1, 0.1, 0.8, 0.8], abs=0.01)}


def record_and_review(visitor, run):
    keys = "task=touch.yaml", "operator=keyboard", f"operator.person.speed={SPEED}", "episodes=3"
    roomy = "record.settled_m=0.02"  # So that one demonstration is enough to fit the classifier.
    command = visitor.start("record", f"run={run.path}", *keys, roomy, *PATIENT, *SMALL_RUN)
    page = visitor.open(command)
    expect(page.locator("#subject")).to_contain_text(NAME)
    check_axes_and_start(page)
    for count, call in enumerate("13211", 1):  # Success, discard, failure, success, success.
        state_is(page, "Your turn")
        if call == "1":
            hold_until(page, "q", PRESSING)
        else:
            page.keyboard.press("a")
            state_is(page, "You have the arm")
        page.keyboard.press(call)
        wait_for(lambda count=count: len(stored(run, "demo")) == count)
        state_is(page, re.compile("Resetting|Your turn|Last episode done"))
    page.keyboard.press("Enter")
    assert command.popen.wait() == 0 and "3 successful demonstrations and 1 near" in command.said
    expect(page.locator("#result")).to_contain_text("3 successful demonstrations and 1 near")
    expect(page.locator("#next")).to_have_text("robot-rl classifier run=run")
    page.close()
    first, discarded, miss, *_ = demos = stored(run, "demo")
    assert [demo.end for demo in demos] == ["success", "abort", "failure", "success", "success"]
    assert set(first.sources) == {"human"} and first.judge == "operator"
    # Down is the tool's +z, and left its -y. A tap is one step, or more on a slow machine.
    assert first.actions[0] == pytest.approx([0, 0, SPEED, 0, 0, 0], abs=0.05)
    assert miss.actions[0] == pytest.approx([0, -SPEED, 0, 0, 0, 0], abs=0.05)
    assert not first.actions[-1].any()

    command = visitor.start("console", f"run={run.path}")
    page = visitor.open(command)
    page.click("#tab-review")
    expect(page.locator("#count")).to_have_text("5 episodes")
    choose(page, discarded)
    for button, shown in (("Restore", "cut short"), ("Discard", "discarded")):
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator(f"tr[data-id='{discarded.id}'] .tag")).to_have_text(shown)
    page.locator("#note").press_sequentially(NOTE)
    page.press("#note", "Enter")
    expect(page.locator(f"tr[data-id='{discarded.id}']")).to_contain_text(NOTE)
    choose(page, first)
    frame = page.locator("#scrub").input_value()
    picture = page.locator("#frame").screenshot()
    page.locator("#scrub").fill("0")
    wait_for(lambda: page.locator("#frame").screenshot() != picture)
    page.locator("#scrub").fill(frame)
    page.click("#set-success")
    expect(page.locator("#unlabel")).to_be_enabled()
    rewards = robot_rl("info", f"run={run.path}", "episode=0")["rewards"]
    assert np.flatnonzero(rewards).tolist() == [int(frame) - 1] != [first.steps - 1]
    page.click("#retrain")
    page.locator("#note").press_sequentially("typed meanwhile")
    expect(page.locator("#classifier")).to_contain_text(re.compile("[Tt]rained"))
    assert page.inner_text("#classifier").startswith("Trained.")
    expect(page.locator("#note")).to_have_value("typed meanwhile")
    split = json.loads(run.classifier_report_file.read_text())["split"]
    assert {name for part in split.values() for name in part} == {d.id for d in demos} - {
        discarded.id
    }
    assert first.id not in split["test"]  # It was relabelled, so it must teach.
    page.close()
    assert command.stop() == 130


def choose(page, episode):
    page.click(f"tr[data-id='{episode.id}']")
    expect(page.locator("#viewer")).to_have_attribute("data-id", episode.id)


def label_until(page, key, is_taken):
    """An episode takes no label in its first second."""

    def call():
        page.keyboard.press(key)
        page.wait_for_timeout(300)
        return is_taken()

    return wait_for(call)


def set_threshold(run, logit):
    classifier = load_state_dict(run.classifier_file)
    classifier.metadata["threshold_logit"] = logit
    with replacing_models(run, run.classifier_file):
        save_state_dict(run.classifier_file, classifier)


def train(visitor, run):
    set_threshold(run, 1e9)  # It misses every success.
    gentle = "operator.person.speed=0.2", "robot_minutes=60"
    command = visitor.start("train", f"run={run.path}", *gentle)
    page = visitor.open(command)
    check_axes_and_start(page)
    state_is(page, "The policy has the arm")
    page.keyboard.down("e")
    state_is(page, "You have the arm")
    page.keyboard.up("e")
    state_is(page, "The policy has the arm")
    page.keyboard.press("1")
    (corrected,) = wait_for(lambda: stored(run, "online"))
    assert re.fullmatch("p+h+p+", "".join(source[0] for source in corrected.sources))
    human = corrected.by_operator
    assert corrected.judge == "operator" and corrected.proposals[human].all()
    assert np.linalg.norm(corrected.actions[human][0]) == pytest.approx(0.2)
    assert not corrected.actions[human][-5:].any()
    assert np.array_equal(corrected.actions[~human], corrected.proposals[~human])

    expect(page.locator("#last")).to_have_text("Last: success, by the operator")
    set_threshold(run, -1e9)  # Now it passes anything.

    def picked_up():
        state_is(page, "The policy has the arm")
        if "The retrained classifier gives the reward" in command.said:
            return True
        label_until(page, "3", lambda: "has the arm" not in page.inner_text("#state"))
        return False

    wait_for(picked_up)
    expect(page.locator("#last")).to_have_text("Last: success, by the classifier")
    page.keyboard.press("Space")
    state_is(page, "Paused")
    expect(page.locator("#question")).to_contain_text("Was it a success?")
    visitor.look_at(page, "question")
    page.click("#call-overrule")
    expect(page.locator("#question")).to_be_hidden()
    expect(page.locator("#last")).to_have_text("Last: failure, by the operator")
    wrong, *_ = wait_for(
        lambda: [
            episode
            for episode in stored(run, "online")
            if episode.end == "success" and load_labels(run).review(episode.id).verdict == "failure"
        ]
    )
    assert (wrong.end, wrong.judge) == ("success", "classifier")
    assert not load_labels(run).effective(wrong).rewards.any()

    page.click("#tab-review")
    for episode in (corrected, wrong):
        expect(page.locator(f"tr[data-id='{episode.id}'] .corrected")).to_be_visible()
    expect(page.locator("#doubts .tag").first).to_have_text(re.compile("pending|corrected"))
    assert load_labels(run).review(wrong.id).asked == "first"
    choose(page, corrected)  # It was no true success.
    page.click("#drop")
    expect(page.locator("#drop")).to_have_text("Restore")
    page.click("#retrain")
    expect(page.locator("#classifier")).to_contain_text(re.compile("[Tt]rained"))
    assert wrong.id in json.loads(run.classifier_report_file.read_text())["split"]["calibration"]
    choose(page, wrong)
    page.click("#unlabel")
    expect(page.locator("#episode-end .tag")).to_have_text("success")
    page.click("#set-failure")
    expect(page.locator("#episode-end .tag")).to_have_text("failure")
    page.click("#stop")
    state_is(page, "Stopped")
    assert command.popen.wait() == 130
    page.close()


def evaluate_and_read(visitor, run):
    gentle = "operator.person.speed=0.2"
    command = visitor.start("eval", f"run={run.path}", "episodes=2", "judge=operator", gentle)
    page = visitor.open(command)
    check_axes_and_start(page)
    state_is(page, "The policy has the arm")
    page.keyboard.press("2")
    expect(page.locator("#tally")).to_contain_text("1/2 trials, 0 autonomous")
    page.keyboard.press("4")
    page.keyboard.press("Space")
    expect(page.locator("#tally")).to_contain_text("1/2 trials, 1 autonomous")
    state_is(page, "Paused")
    page.keyboard.press("Enter")
    expect(page.locator("#pause")).to_be_enabled()
    page.keyboard.down("e")
    state_is(page, "You have the arm")
    label_until(page, "1", lambda: page.inner_text("#state") == "Last episode done")
    page.keyboard.up("e")
    page.keyboard.press("Enter")
    assert command.popen.wait() == 0
    page.close()
    result = json.loads((run.eval_dir / "000" / "result.json").read_text())
    _, assisted = result["trials"]
    assert assisted["end"] == "success" and assisted["human_steps"] > 0
    assert result["successes"] == 1
    assert "judged by the operator" in command.said and "intervened in 1" in command.said

    page = visitor.open(visitor.start("console", f"run={run.path}"))
    cells = page.locator("#evaluations td")
    expect(cells.nth(1)).to_have_text("1 of 2")
    expect(cells.nth(4)).to_have_text("operator")
    expect(page.locator("#plots canvas")).to_have_count(4)
    expect(page.locator("#figures")).to_contain_text(f"in {len(stored(run, 'online'))} online")
    expect(page.locator("#verdicts")).to_contain_text("rejected 1 of 1 sampled successes")
    visitor.look_at(page, "progress")
