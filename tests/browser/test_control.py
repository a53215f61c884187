"""Who may move the arm from a page, and what happens when they go away."""

import numpy as np
import pytest
from playwright.sync_api import expect

from builders import wait_for
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.devices.bindings import AXES, BUTTONS
from visitor import PATIENT, check_axes_and_start, state_is

_GAMEPAD = """
window.pad = { connected: false, mapping: "standard", axes: [0, 0, 0, 0],
               buttons: Array.from({ length: 17 }, () => ({ value: 0 })) };
navigator.getGamepads = () => [null, pad];
"""


def lose_focus(page):
    """A headless browser has no other window to give it to."""
    page.evaluate("document.hasFocus = () => false; dispatchEvent(new Event('blur'))")


def test_one_page_has_control_and_its_going_pauses_the_arm(visitor, tmp_path):
    command = visitor.start("record", "run=run", "operator=keyboard", *PATIENT)
    first = visitor.open(command)
    state_is(first, "Axis check")
    expect(first.locator("#stop")).to_contain_text("Not an emergency stop")
    buttons = {name: button.does for name, button in BUTTONS.items()}
    only_for_a_leader = buttons.pop("take_over")
    for binding in [*(axis.name for axis in AXES), *buttons.values()]:
        expect(first.locator("#live")).to_contain_text(binding, ignore_case=True)
    expect(first.locator("#live")).not_to_contain_text(only_for_a_leader)
    first.keyboard.press("Enter")
    expect(first.locator("#notices")).to_contain_text("first move each axis once")
    check_axes_and_start(first)
    state_is(first, "Your turn")

    second = visitor.open(command)
    expect(second.locator("#advice")).to_contain_text("only watches")
    second.keyboard.down("s")
    first.keyboard.down("e")
    state_is(first, "You have the arm")
    lose_focus(first)
    command.says("Paused: the page in control lost focus.")
    second.keyboard.up("s")
    second.click("#take-control")
    expect(second.locator("#take-control")).to_be_hidden()
    expect(first.locator("#advice")).to_contain_text("only watches")
    second.keyboard.press("Enter")
    state_is(second, "You have the arm")
    second.close()
    command.says("Paused: the page in control ", times=2)  # It may lose focus before it closes.
    first.keyboard.press("Escape")  # Any page may stop.
    assert command.popen.wait() == 130
    (episode,) = EpisodeStore(tmp_path / "run" / "episodes").without_images()
    assert episode.end == "abort" and episode.actions[0, 2] < 0
    assert np.abs(episode.actions[:, 0]).max() < 0.05  # The second page's key did nothing.


def test_a_gamepad_demonstrates_and_its_loss_pauses_the_arm(visitor, tmp_path):
    visitor.context.add_init_script(_GAMEPAD)
    command = visitor.start("record", "run=run", "operator=gamepad", "episodes=1", *PATIENT)
    page = visitor.open(command)

    def tap(button, until):
        page.evaluate(f"pad.buttons[{button}].value = 1")
        until()
        page.evaluate(f"pad.buttons[{button}].value = 0")

    def connect_and_start():
        expect(page.locator("#advice")).to_contain_text("No gamepad is found")
        page.evaluate("pad.connected = true; pad.axes = [1, 1, 1, 1]; pad.buttons[4].value = 1")
        tap(7, lambda: expect(page.locator("#live .unchecked")).to_have_count(0))
        page.evaluate("pad.axes = [0.1, -0.1, 0, 0]; pad.buttons[4].value = 0")  # It drifts.
        expect(page.locator("#live .stick i").nth(5)).to_have_attribute(
            "style", "left: 49%; width: 2%;"
        )
        expect(page.locator("#resume")).to_be_enabled()
        tap(9, lambda: expect(page.locator("#pause")).to_be_enabled())

    connect_and_start()
    state_is(page, "Your turn")
    page.evaluate("pad.axes[1] = -0.32")
    state_is(page, "You have the arm")
    page.evaluate("pad.connected = false")
    command.says("Paused: ")
    connect_and_start()
    tap(0, lambda: wait_for(lambda: command.popen.poll() == 0))
    (episode,) = EpisodeStore(tmp_path / "run" / "episodes").without_images()
    forward = 0.7 * (0.32 - 0.15) / (1 - 0.15)
    assert episode.end == "success" and not episode.actions[-1].any()
    assert episode.actions[0] == pytest.approx([forward, 0, 0, 0, 0, 0], abs=0.005)
