"""Someone who starts commands in a terminal, and opens their consoles in a real browser."""

import re

from playwright.sync_api import expect

from builders import COMMAND, DEADLINE_S, Process, wait_for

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
        page.on("dialog", lambda dialog: self.page_errors.append(f"a dialog: {dialog.message}"))
        page.goto(re.search(r"Console: (\S+)", process.said)[1])
        return page

    def close(self):
        self.context.close()
        for process in self._processes:
            process.stop()
            print(process.said)
        assert not any("Traceback" in process.said for process in self._processes)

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
