"""What a researcher does after training: trials, filters, damage, imports and comparisons."""

import json
import shutil

import numpy as np
from playwright.sync_api import expect

from builders import episode, in_process, settings, wait_for
from robot_rl.core.episode import Origin
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.imports import record_import
from robot_rl.data.labels import load_labels, update_review
from robot_rl.data.run_directory import RunDirectory
from visitor import captioned_end


def opened(visitor, *words):
    return visitor.open(visitor.start("console", *words))


def outcomes(page):
    return page.locator("#episodes td:nth-child(5)")


def stored(run, *episodes):
    for item in episodes:
        store = EpisodeStore(run.episodes_dir)
        store.save_labels(item.id, [item.end == "success"] * (item.steps + 1), "source")
        store.add(item.id, encode_episode(item))
    return episodes


def test_trials_open_with_the_policys_view_and_an_overrule_changes_the_result(visitor, tiny_run):
    in_process("eval", f"run={tiny_run}", "episodes=2", "task.scene.spread_m=0.01")
    folder, page = tiny_run / "eval" / "001", opened(visitor, f"run={tiny_run}")
    new, released = page.locator("#evaluations tr").nth(1), page.locator("#evaluations tr").nth(2)
    expect(released).to_contain_text("0 of 1")
    for text in ("0 of 2", "latest, 0.1 min", "spread_m=0.01"):
        expect(new).to_contain_text(text)
    new.get_by_role("link").press("Enter")
    expect(page.locator("#episode-title")).to_have_text("Evaluation 001, trial 1")
    expect(page.locator("#inspection")).to_contain_text("by the checkpoint that ran it")
    page.locator("#scrub").fill("7")
    expect(page.locator("#frame-info")).to_contain_text("value")
    expect(page.locator("#timeline .u-series:visible")).to_have_count(5)
    with_keypoints = page.locator("#frame").screenshot()
    visitor.look_at(page, "trial")
    page.uncheck("#show-keypoints")
    wait_for(lambda: page.locator("#frame").screenshot() != with_keypoints)

    other = visitor.context.new_page()
    other.goto(page.get_attribute("#link", "href"))
    expect(other.locator("#frame-info")).to_contain_text("frame 7 of")
    other.click("#set-success")
    expect(outcomes(other)).to_have_text(["timeout", "success"])
    expect(page.locator("#episode-end")).to_contain_text("by the operator; recorded as timeout")
    wait_for(lambda: "overruled" in (folder / "result.json").read_text())
    result = json.loads((folder / "result.json").read_text())
    assert (result["successes"], result["overruled"], result["finished"]) == (1, 1, True)
    assert [trial["end"] for trial in result["trials"]] == ["success", "timeout"]
    steps = result["trials"][0]["steps"]
    wait_for(lambda: captioned_end(folder / "video.mp4", steps, frame=steps) == "success")
    assert not in_process("info", f"run={tiny_run}", "verify=true")["damaged"]


def test_outcomes_have_their_own_words_and_filters_and_damage_hides_nothing(visitor, tmp_path):
    (run := RunDirectory(tmp_path / "run")).remember(settings())
    by_classifier = {"judge": "classifier"}
    *_, rejected, _, cut, noted = stored(
        run,
        episode("hh", "abort", "demo", judge="simulator"),
        episode("pp", "success", **by_classifier),
        episode("ph", "success", **by_classifier),
        episode("pp", "abort"),
        episode("pp", "success", **by_classifier),
        episode("pp", "fault", fault="too much force"),
        episode(),
        episode("pp", "failure", judge="operator"),
    )
    update_review(run, rejected.id, {"verdict": "failure"})
    EpisodeStore(run.episodes_dir).paths[cut.id].write_bytes(b"cut")
    (review := run.review_file("abcdef12")).write_text('{"format_ver')
    page = opened(visitor, "run=run")
    for name in (cut.id, review.name):
        expect(page.locator("#hints")).to_contain_text(name)
    page.press("#tab-review", "Enter")
    expect(outcomes(page)).to_have_text(
        ["failure", "damaged", "fault", "failure", "cut short", "assisted", "success", "near miss"]
    )
    visitor.look_at(page, "review")
    for name, numbers in (
        ("failed", "7540"),
        ("with intervention", "2"),
        ("disputed", "4"),
        ("unjudged", "5321"),
        ("faulted", "5"),
        ("all", "76543210"),
    ):
        page.select_option("#only", name)
        expect(page.locator("#episodes button")).to_have_text([*numbers])

    page.press(f"#open-{noted.id}", "Enter")
    expect(page.locator("#viewer")).to_have_attribute("data-id", noted.id)
    page.locator("#note").press_sequentially("not yet left")
    page.reload()
    expect(page.locator(f"tr[data-id='{noted.id}']")).to_contain_text("not yet left")
    page.press(f"#open-{noted.id}", "ArrowDown")
    expect(page.locator("#episode-end")).to_contain_text("is damaged")
    page.press("#drop", "Enter")
    expect(page.locator("#drop")).to_have_text("Restore")
    review.unlink()
    assert load_labels(run).review(cut.id).dropped


def test_an_import_says_what_it_is_and_is_undone_as_a_whole(visitor, tmp_path):
    (run := RunDirectory(tmp_path / "run")).remember(settings())
    bare = {"state": {"state": np.zeros((3, 2), "f4")}}
    earlier, *together = stored(
        run,
        episode("hh", "success", "demo", origin=Origin("lerobot", "cubes"), **bare),
        episode("hh", "failure", "demo", origin=Origin("serl", "a.pkl"), **bare),
        episode("hh", "success", "demo", origin=Origin("serl", "b.pkl", labelled="after"), **bare),
    )
    record_import(run, tmp_path / "pickles", [each.id for each in together])
    page = opened(visitor, "run=run")
    page.click("#tab-review")
    expect(page.locator("#subject")).to_have_text("imported episodes · run")
    expect(page.locator("#episode-title")).to_contain_text("2 success pictures for the classifier")
    expect(page.locator("#frame-info")).to_have_text("frame 0 of 2")
    page.select_option("#among", label="import of pickles")
    for label in ("Undo this import", "Remove 2 episodes?"):
        page.get_by_role("button", name=label).click()
    expect(page.locator("#episode-title")).to_have_text("Episode 0: imported from cubes")
    found = in_process("info", f"run={run.path}", "verify=true")
    assert [each["id"] for each in found["episodes"]] == [earlier.id] and not found["damaged"]
    assert len([*(run.imports_dir / "undone").glob("*.npz")]) == 2


def test_a_folder_of_runs_is_compared(visitor, tiny_run, tmp_path):
    runs = tmp_path / "runs"
    for name in ("a <b>", "other", "broken"):
        shutil.copytree(tiny_run, runs / name)
    config = runs / "other" / "config.yaml"
    config.write_text(config.read_text().replace("\nseed: 0", "\nseed: 5"))
    stored(RunDirectory(runs / "other"), *(episode("p" * 30, "success") for _ in range(9)))
    result = runs / "other" / "eval" / "000" / "result.json"
    (runs / "broken" / "config.yaml").write_text("format_version: 1\nnonsense: 1")
    page = opened(visitor, "run=runs")
    expect(page.locator("#left-out")).to_contain_text("broken/config.yaml")
    expect(page.locator("#compared a")).to_have_text(["runs/a <b>", "runs/other"])
    expect(page.locator("#differences td")).to_have_text(["seed", "0", "5"])
    expect(page.locator("#compare-evaluations tr").last).to_contain_text("0% to 79%")
    visitor.look_at(page, "compare")
    curves = page.locator("#compare-plots canvas").first
    both = curves.screenshot()
    page.get_by_label("Show runs/other").uncheck()
    wait_for(lambda: curves.screenshot() != both)
    result.write_text("{")
    page.locator("#compared a").last.click()
    expect(page.locator("#figures")).to_contain_text("in 11 online episodes")
    expect(page.locator("#hints")).to_contain_text("result.json is damaged")
    page.click("#all-runs")
    expect(page.locator("#compared a")).to_have_count(2)
