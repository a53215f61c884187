"""A SpaceMouse, through pyspacemouse. Its reports queue up, so they are drained all the time."""

import contextlib
import io
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.errors import InputError
from robot_rl.devices.bindings import BUTTONS

UDEV_RULE = 'KERNEL=="hidraw*", ATTRS{idVendor}=="%04x", MODE="0660", GROUP="plugdev"'
# The receiver has an interface for each device that it could be paired with, even if none is.
_RECEIVER, _RECEIVER_INTERFACES = "UniversalReceiver", 5
# By pyspacemouse's names. A model uses the first pair that it has.
_BUTTON_PAIRS = (
    {"LEFT": "gripper", "RIGHT": "success"},
    {"MENU": "gripper", "FIT": "success"},
    {"BTN_1": "gripper", "BTN_2": "success"},
)
_LABELS = {"MENU": "Menu", "FIT": "Fit", "BTN_1": "button 1", "BTN_2": "button 2"}
_POLL_S, _REOPEN_S = 0.004, 1.0
_MAX_REPORTS_AT_ONCE = 128


class Sample(NamedTuple):
    axes: np.ndarray  # Forward, left, up, roll, pitch and yaw, each within ±1.
    commands: list[str]  # The commands of the buttons pressed since the last sample.
    trouble: str | None


class SpaceMouse(contextlib.AbstractContextManager["SpaceMouse"]):
    """One arm's SpaceMouse: the one at `path`, or with None, the only one connected.

    It listens to all of a receiver's interfaces, and keeps the first that is pushed or clicked.
    """

    def __init__(self, path: str | None, expiry_s: float) -> None:
        self._path, self._expiry_s = path, expiry_s
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._commands: list[str] = []
        self.was_pushed = threading.Event()
        self._use(_open(path))
        self._reader = threading.Thread(target=self._read_on, daemon=True)
        self._reader.start()

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._reader.join(_REOPEN_S)
        self._close()

    def sample(self) -> Sample:
        """Returns the input. The axes are zero unless recently reported: a held push repeats."""
        with self._lock:
            is_newest = self._drain()
            commands, self._commands = self._commands, []
            if not (self._interfaces and self._reader.is_alive()):
                return Sample(np.zeros(MOTION_SIZE), commands, "the SpaceMouse is not connected")
            interface = self._interfaces[0]  # While there are several, all are at rest.
            is_recent = time.monotonic() - interface.moved_at_s <= self._expiry_s
            axes = interface.axes if is_newest and is_recent else np.zeros(MOTION_SIZE)
        return Sample(axes, commands, None)

    def _use(self, interfaces: list["_Interface"]) -> None:
        self._interfaces = interfaces
        self.button_labels = labels = interfaces[0].button_labels  # By command.
        buttons = "".join(f"; {label}: {command}" for command, label in labels.items())
        self.description = f"{interfaces[0].model} at {interfaces[0].path}{buttons}"

    def _read_on(self) -> None:
        while not self._closing.wait(_POLL_S if self._interfaces else _REOPEN_S):
            if not self._interfaces:
                with contextlib.suppress(InputError):
                    self._use(_open(self._path))
            with self._lock:
                self._drain()

    def _drain(self) -> bool:
        """Reads the waiting reports of all interfaces, and returns whether none is left."""
        from easyhid import HIDException

        try:
            emptied = [each.drain(self._commands.append) for each in self._interfaces]
        except HIDException:  # As when it is unplugged.
            self._close()
            return False
        if used := next((each for each in self._interfaces if each.was_used), None):
            if others := [each for each in self._interfaces if each is not used]:
                for other in others:
                    other.close()
                self._use([used])
            if used.was_pushed:
                self.was_pushed.set()
        return all(emptied)

    def _close(self) -> None:
        interfaces, self._interfaces = self._interfaces, []
        for interface in interfaces:
            interface.close()


class _Interface:
    """One hidraw node."""

    def __init__(self, path: str, model: str) -> None:
        import pyspacemouse

        self.path, self.model = path, model
        self.axes, self.moved_at_s = np.zeros(MOTION_SIZE), -np.inf
        self.was_pushed = self.was_used = False
        self._stamp = -1.0  # pyspacemouse's, until there is a report.
        self._down: set[str] = set()
        with contextlib.redirect_stdout(io.StringIO()):  # It prints, and stdout is for results.
            self._device = pyspacemouse.open_by_path(
                path, dof_callback=self._note_axes, axis_convention=pyspacemouse.AxisConvention.ROS
            )
        self._names = self._device.info.button_names
        self._commands = next((pair for pair in _BUTTON_PAIRS if set(pair) <= set(self._names)), {})

    @property
    def button_labels(self) -> dict[str, str]:
        labels = {}
        for name, command in self._commands.items():
            label = _LABELS.get(name, side := str(BUTTONS[command].spacemouse))
            # Through a receiver, a two-button model's left and right arrive as Menu and Fit.
            labels[command] = f"{side} or {label}" if self.model == _RECEIVER else label
        return labels

    def drain(self, give: Callable[[str], None]) -> bool:
        """Reads a bounded number of reports, and returns whether none is left."""
        for _ in range(_MAX_REPORTS_AT_ONCE):
            state = self._device.read()
            if state.t == self._stamp:  # With no new report, it returns the last again.
                return True
            down = {name for name, on in zip(self._names, state.buttons, strict=True) if on}
            for name in sorted((down - self._down) & set(self._commands)):
                give(self._commands[name])
            self._stamp, self._down = state.t, down
            self.was_used |= self.was_pushed or bool(down)
        return False

    def close(self) -> None:
        self._device.close()

    def _note_axes(self, state: Any) -> None:
        """Records a motion report. Reports of buttons or the battery do not renew a push."""
        self.axes = np.clip([state.x, state.y, state.z, state.roll, state.pitch, state.yaw], -1, 1)
        self.moved_at_s = time.monotonic()
        self.was_pushed |= bool(self.axes.any())


def connected() -> dict[str, str]:
    """Returns the model of each connected SpaceMouse, by its path."""
    try:
        import pyspacemouse

        return dict(pyspacemouse.get_connected_devices_by_path())
    except ImportError:
        raise InputError("a SpaceMouse needs its library. Run: pip install pyspacemouse") from None
    except (OSError, RuntimeError):  # From the import, and from the listing.
        advice = "Run: apt-get install libhidapi-hidraw0"
        raise InputError(f"a SpaceMouse needs hidapi. {advice}") from None


def _open(path: str | None) -> list[_Interface]:
    found, interfaces = _candidates(path), []
    for where, model in found.items():
        with contextlib.suppress(RuntimeError, OSError):
            interfaces.append(_Interface(where, model))
    if interfaces:
        return interfaces
    import pyspacemouse

    where, model = next(iter(found.items()))
    rule = UDEV_RULE % pyspacemouse.get_device_specs()[model].vendor_id
    raise InputError(
        f"the {model} at {where} cannot be opened. Join the group plugdev, put this in "
        f"/etc/udev/rules.d/70-spacemouse.rules, and plug it in again: {rule}"
    )


def _candidates(path: str | None) -> dict[str, str]:
    """Returns the interfaces, as models by path, that the chosen SpaceMouse may report on."""
    if not (found := connected()):
        raise InputError(
            "no SpaceMouse is connected. Plug it into the actor's machine, or use "
            "operator=keyboard."
        )
    listed = ", ".join(f"{name} at {where}" for where, name in found.items())
    if path:
        if (path := str(Path(path).resolve())) not in found:
            raise InputError(
                f"no SpaceMouse is at {path}, but there is {listed}. Name one of those."
            )
        return {path: found[path]}
    wireless = list(found.values()).count(_RECEIVER)
    if len(found) - wireless > 1 or wireless > _RECEIVER_INTERFACES:
        raise InputError(f"there is {listed}. Choose one with operator.person.device=PATH.")
    return found
