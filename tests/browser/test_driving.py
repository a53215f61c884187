"""What an operator sees while driving, and teaching by the keyboard alone."""

import yaml
from playwright.sync_api import expect

from visitor import PATIENT, check_axes_and_start, hold_until, state_is

CAPTIONS = "document.getElementById('live-maps').textContent"


def test_the_operator_sees_the_scene_the_active_arm_and_the_limit_that_it_presses_on(visitor):
    keys = "run=run", "task=handover", "task.max_steps=3000", "operator=keyboard"
    command = visitor.start("record", *keys, *PATIENT)
    check_axes_and_start(page := visitor.open(command))
    state_is(page, "Your turn")
    expect(page.locator("#cameras figcaption").first).to_have_text("overview, only for you")
    expect(page.locator("#tally")).to_contain_text("you drive the first arm")
    hold_until(page, "e", f"{CAPTIONS}.includes('At the upper limit')")
    visitor.look_at(page, "driving")
    page.keyboard.press("t")
    expect(page.locator("#live-maps figcaption")).to_have_text(
        ["From above: second arm", "From the side: second arm"]
    )

    other = visitor.open(command)
    other.click("#take-control")
    expect(other.locator("#notices")).to_contain_text("Another page is in control")


def press_by_keyboard(page, selector):
    while not page.evaluate(f"document.activeElement.matches('{selector}')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")


def test_teaching_words_errors_as_the_fields_do_and_shows_what_was_saved(visitor, tmp_path):
    command = visitor.start("teach", "to=mine.yaml", *PATIENT)
    check_axes_and_start(page := visitor.open(command))
    state_is(page, "You have the arm")
    spread = page.locator("input[name='reset.spread_m']").first
    spread.fill("500")
    spread.press("Enter")
    expect(page.locator("#problem")).to_have_text(
        "“Random offset (± mm)”, x, must be at least 0 and at most 200, not 500."
    )
    visitor.look_at(page, "teach")
    spread.fill("10")
    press_by_keyboard(page, "#capture-waypoint")
    expect(page.locator("#waypoints li")).to_have_count(1)
    page.locator(".croppable").first.press("-")
    expect(page.get_by_text("No crop").first).to_be_enabled()
    page.locator("input[name='max_steps']").fill("12345")
    page.click("#save")
    state_is(page, "Finished")
    expect(page.locator("input[name='max_steps']")).to_have_value("12345")
    task = yaml.safe_load((tmp_path / "mine.yaml").read_text())["task"]
    assert (task["max_steps"], task["crops"]) == (
        12345,
        {"wrist_front": [0.025, 0.025, 0.95, 0.95]},
    )


def test_a_stop_keeps_every_valid_edit(visitor, tmp_path):
    command = visitor.start("teach", "to=mine.yaml", *PATIENT)
    check_axes_and_start(page := visitor.open(command))
    state_is(page, "You have the arm")
    low = page.locator("input[name='limits.low_m']").first
    for button, corners in (("capture", "Now"), ("capture", "around 2"), ("undo", "replace")):
        page.click(f"#{button}-corner")
        expect(page.locator("#corners")).to_contain_text(corners)
    expect(low).to_have_value("420")
    low.fill("900")
    page.fill("#task-name", "kept")
    page.fill("input[name='limits.force_n']", "60")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#result")).to_contain_text("task=mine.unsaved.yaml")
    task = yaml.safe_load((tmp_path / "mine.unsaved.yaml").read_text())["task"]
    assert (task["name"], task["limits"]["force_n"], task["limits"]["low_m"][0]) == (
        "kept",
        60,
        0.42,
    )
