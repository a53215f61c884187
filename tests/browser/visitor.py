"""Someone who starts commands in a terminal, and opens their consoles in a real browser."""

import re
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect

from builders import COMMAND, DEADLINE_S, Process, episode, wait_for
from robot_rl.data.video import trial_frames

# So long that a busy machine pauses nothing.
PATIENT = ("operator.person.expiry_s=60", "operator.person.lost_s=60")


class Visitor:
    def __init__(self, browser, folder):
        self.context = browser.new_context(viewport={"width": 1366, "height": 800})
        self.context.set_default_timeout(DEADLINE_S * 1e3)
        self.page_errors, self._folder, self._processes = [], folder, []

    def start(self, *words):
        log = self._folder / f"{len(self._processes)}.log"
        self._processes.append(process := Process([*COMMAND, *words], log, cwd=self._folder))
        return process

    def open(self, process):
        process.says("Console: ")
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.page_errors.append(str(error)))
        page.on("console", self._note_violation)
        page.on("request", self._note_outside_request)
        page.on("dialog", lambda dialog: self.page_errors.append(f"a dialog: {dialog.message}"))
        page.goto(re.search(r"Console: (\S+)", process.said)[1])
        return page

    def look_at(self, page, name):
        """Checks the screen at two sizes, and leaves a screenshot of each in the test's folder."""
        for width, height in ((900, 650), (1440, 900)):
            page.set_viewport_size({"width": width, "height": height})
            page.wait_for_timeout(300)
            page.screenshot(path=self._folder / f"{name}-{width}.png")
            assert page.evaluate(Path(__file__).with_name("flaws.js").read_text()) == []

    def close(self):
        self.context.close()
        for process in self._processes:
            process.stop()
            print(process.said)
        assert not any("Traceback" in process.said for process in self._processes)

    def _note_outside_request(self, request):
        if not re.match(r"(blob:)?http://127\.0\.0\.1:", request.url):
            self.page_errors.append(f"a request for {request.url}")

    def _note_violation(self, message):
        if "Content Security Policy" in message.text:
            self.page_errors.append(message.text)


def state_is(page, text):
    expect(page.locator("#state")).to_have_text(text)


def check_axes_and_start(page):
    state_is(page, "Axis check")
    for key in "waelio":
        page.keyboard.press(key)
    state_is(page, "Ready")
    page.keyboard.press("Enter")
    expect(page.locator("#pause")).to_be_enabled()


def hold_until(page, key, condition):
    """`condition` is JavaScript, on what the page shows."""
    page.keyboard.down(key)
    wait_for(lambda: page.evaluate(condition))
    page.keyboard.up(key)


def tool_mm(axis):
    return f"parseFloat(document.getElementById('tool').textContent.split(',')[{axis}])"


def captioned_end(file, steps, frame=-1):
    """The word whose letters are brightest in that frame's caption."""
    video = cv2.VideoCapture(str(file))
    last = [pixels for _, pixels in iter(video.read, (False, None))][frame]
    blank = [np.zeros((384, 384, 3), np.uint8)] * (steps + 1)

    def brightness(end):
        letters = trial_frames(1, episode("p" * steps, end), blank)[-1][:, :384] > 200
        return last[:, :384][letters].mean()

    return max(("success", "failure", "timeout"), key=brightness)
