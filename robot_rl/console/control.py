"""Decides which page controls the arm, and turns its keys and gamepad into commands."""

import time
from typing import Any

import numpy as np

from robot_rl.console.site import Site
from robot_rl.devices.bindings import BUTTONS, FINE_KEYS, key_axes, pad_axes
from robot_rl.devices.page_link import ConsoleCommand, PageInput, PageLink

_FOR_ANY_PAGE = ("pause", "stop")
_KEPT_COMMANDS = 64
_SILENT_S = 2.0
_NO_PAD = "no gamepad is found: connect one with the standard layout, and press a button"


class ControlOwner:
    """The control owner: one page at a time may move the arm. Any page may pause or stop it."""

    def __init__(self, site: Site, link: PageLink) -> None:
        self._site, self._link = site, link
        self.holder: object | None = None
        self._given = PageInput()
        self._pad_down: set[str] | None = None

    def hear(self, page: object, message: dict[str, Any]) -> str | None:
        """Handles one validated message from a page. Returns the reason if it is refused."""
        if message["do"] == "input":
            if self.holder is None and message["focused"]:
                self.holder = page
            if page is self.holder:
                self._take_input(message)
            for name, button in BUTTONS.items():
                if button.key in message["pressed"]:
                    self._command(page, {"do": name})
        elif message["do"] == "control":
            is_unused = self._given.absence or time.monotonic() - self._given.heard_at_s > _SILENT_S
            if page is not self.holder:
                if not is_unused:
                    return "Another page is in control and has the focus. Close it, or leave it."
                self._release("control passed to another page")
                self.holder = page
        else:
            self._command(page, message)
        self._link.tell(self._given)
        return None

    def leave(self, page: object) -> None:
        if page is self.holder:
            self.holder = None
            self._release("the page in control has closed")
            self._link.tell(self._given)

    def _take_input(self, message: dict[str, Any]) -> None:
        given = self._given
        if not message["focused"]:
            self._release("the page in control lost focus")
            return
        given.heard_at_s, given.absence = time.monotonic(), None
        given.fine = any(key in message["held"] for key in FINE_KEYS)
        if self._site.operator == "keyboard":
            given.axes = key_axes(message["held"]).tolist()
            for axis in np.flatnonzero(signs := key_axes(message["pressed"])):
                given.taps[axis] += 1
                given.tap_signs[axis] = float(signs[axis])
        elif self._site.operator == "gamepad":
            self._take_pad(message["pad"])

    def _take_pad(self, pad: dict[str, list[float]] | None) -> None:
        before, given = self._pad_down, self._given
        if pad is None:
            if before is not None:
                self._command(self.holder, {"do": "pause", "because": "the gamepad was lost"})
            given.axes, given.device_trouble, self._pad_down = PageInput().axes, _NO_PAD, None
            return
        given.axes, given.device_trouble = pad_axes(pad["axes"], pad["buttons"]).tolist(), None
        self._pad_down = {name for name, b in BUTTONS.items() if pad["buttons"][b.pad[0]] > 0.5}
        # The press that makes a browser reveal a gamepad is not a command.
        for name in sorted(self._pad_down - before) if before is not None else ():
            self._command(self.holder, {"do": name})

    def _release(self, because: str) -> None:
        """Clears the input and commands a pause, which holds even if the page is back at once."""
        if self._site.has_person and self._given.absence is None:
            self._command(None, {"do": "pause", "because": because})
        self._given.absence, self._given.axes, self._pad_down = because, PageInput().axes, None

    def _command(self, page: object, command: ConsoleCommand) -> None:
        given = self._given
        if command["do"] == "stop":
            given.stopped = True
        elif page is self.holder or command["do"] in _FOR_ANY_PAGE:
            given.commands = [*given.commands, command][-_KEPT_COMMANDS:]
            given.commands_given += 1
