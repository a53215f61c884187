"""The operator's input, from the console and a SpaceMouse: teleop action, commands and pauses."""

import time

import numpy as np

from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.log import log
from robot_rl.devices.bindings import AXES
from robot_rl.devices.page_link import ConsoleCommand, PageInput, PageLink
from robot_rl.devices.spacemouse import SpaceMouse
from robot_rl.settings.schema.root import TeleopSettings

_CHECKED_TRAVEL = 0.5
_NOT_STARTED = "not yet started"


class Controls:
    """With a human operator it starts paused, and only their `resume` ends a pause."""

    def __init__(
        self,
        person: TeleopSettings | None,
        page: PageLink | None,
        mouse: SpaceMouse | None,
        is_used: np.ndarray | None = None,
    ) -> None:
        """`is_used` marks the device's axes that move the arm. The others are ignored."""
        self.is_used = np.ones(MOTION_SIZE, bool) if is_used is None else is_used
        self._person, self._page, self._mouse = person, page, mouse
        self.paused: str | None = _NOT_STARTED if person else None  # The reason.
        self.stopped = False
        self.is_ready = True  # Until then a start is refused: motion must follow it at once.
        self.trouble: str | None = None
        self.leader_trouble: str | None = None  # The session sets it.
        self.unchecked = self.is_used & (person is not None)
        self.axes = np.zeros(MOTION_SIZE)  # Past the dead zone, each within ±1.
        self._tapped = np.zeros(MOTION_SIZE)
        self._is_pushed = False
        self._given = PageInput()

    @property
    def teleop_action(self) -> np.ndarray:
        """The action that the operator asks for, along their own axes."""
        if self._person is None or self.paused:
            return np.zeros(MOTION_SIZE)
        fine = self._person.fine if self._given.fine else 1.0
        return self.axes * fine * np.repeat([self._person.speed, self._person.turn], 3)

    @property
    def is_attended(self) -> bool:
        """Whether there is a teleoperator, or a console in control that can label episodes."""
        return self._person is not None or self._given.absence is None

    @property
    def is_stop_pressed(self) -> bool:
        """Checks for Stop without waiting for the next `poll`."""
        return self._page is not None and self._page.listen().stopped

    @property
    def mouse_buttons(self) -> dict[str, str]:
        return self._mouse.button_labels if self._mouse else {}

    def forget_taps(self) -> None:
        """Clears key taps. Until then they count as held, so a tap between steps makes a step."""
        self._tapped[:] = 0

    def poll(self) -> list[ConsoleCommand]:
        """Reads the input without waiting, and returns the new commands other than pauses."""
        if self._page is None:
            return []
        before, self._given = self._given, self._page.listen()
        count = self._given.commands_given - before.commands_given
        commands = self._given.commands[-count:] if count else []
        if count > len(commands):  # A pause may have been among those that were lost.
            commands = [{"do": "pause", "because": "the page sent more commands than can be kept"}]
        if self._person:
            commands += self._read_device(self._person, before)
        if self._given.stopped and not self.stopped:
            self.stopped = True
            log("Stopped from the console. Finished episodes are kept.")
        if self.trouble:
            self.pause(self.trouble)
        for command in commands:
            if command["do"] == "pause":
                self.pause(command.get("because", "the operator paused"))
            elif command["do"] == "resume" and self.paused:
                self._resume()
        return [command for command in commands if command["do"] != "pause"]

    def pause(self, because: str) -> None:
        if not self.paused:
            self.paused = because
            log(f"Paused: {because}.")

    def _resume(self) -> None:
        if self.trouble:
            log(f"Not started: {self.trouble}.")
        elif self.unchecked.any():
            names = (axis.name for axis, due in zip(AXES, self.unchecked, strict=True) if due)
            log(f"Not started: first move each axis once. Still to go: {', '.join(names)}.")
        elif not self.is_ready:
            log("Not started: the rig or the learner is not ready yet.")
        elif self._is_pushed:
            log("Not started: let go first. If you have, raise operator.person.dead_zone.")
        else:
            self.paused = None
            self.forget_taps()

    def _read_device(self, person: TeleopSettings, before: PageInput) -> list[ConsoleCommand]:
        given, silent_s = self._given, time.monotonic() - self._given.heard_at_s
        live, pressed, device_trouble = np.array(given.axes), list[str](), given.device_trouble
        if self._mouse:
            live, pressed, device_trouble = self._mouse.sample()
        silence = "the page has gone silent" if silent_s > person.lost_s else None
        self.trouble = given.absence or silence or device_trouble or self.leader_trouble
        self._tapped = np.where(
            np.not_equal(given.taps, before.taps), given.tap_signs, self._tapped
        )
        if self.trouble or (silent_s > person.expiry_s and not self._mouse):
            live = np.zeros(MOTION_SIZE)
            self.forget_taps()
        live, self._tapped = live * self.is_used, self._tapped * self.is_used
        self._is_pushed = bool(np.any(np.abs(live) > person.dead_zone))
        travel = np.where(live != 0, live, self._tapped)
        # A device can open, or come back, and still read only zeros.
        self.unchecked &= np.abs(travel) < _CHECKED_TRAVEL
        self.unchecked |= self.is_used & bool(device_trouble)
        beyond = np.maximum(np.abs(travel) - person.dead_zone, 0)
        self.axes = np.sign(travel) * beyond / (1 - person.dead_zone)
        return [{"do": name} for name in pressed]
