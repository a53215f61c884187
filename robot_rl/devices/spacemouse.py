"""A SpaceMouse, through pyspacemouse. Its reports queue up, so they are drained all the time."""

import contextlib
import io
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.errors import InputError
from robot_rl.devices.bindings import BUTTONS

UDEV_RULE = 'KERNEL=="hidraw*", ATTRS{idVendor}=="%04x", MODE="0660", GROUP="plugdev"'
_ORDERS = {button.spacemouse[0]: name for name, button in BUTTONS.items() if button.spacemouse}
_POLL_S, _REOPEN_S = 0.004, 1.0
_MOST_REPORTS_AT_ONCE = 128


class Sample(NamedTuple):
    axes: np.ndarray  # Forward, left, up, roll, pitch and yaw, each within ±1.
    orders: list[str]  # Of the buttons pressed since the last sample.
    trouble: str | None


class SpaceMouse:
    """One for each arm. `path` says which; None takes the only one."""

    def __init__(self, path: str | None, expiry_s: float) -> None:
        self._path, self._expiry_s = path, expiry_s
        self._device: Any = _open(path)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._orders: list[str] = []
        self._forget()
        self._reader = threading.Thread(target=self._read_on, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._reader.join(_REOPEN_S)
        if self._device:
            self._device.close()

    def sample(self) -> Sample:
        """Zero unless the newest report is both known and recent. A pushed cap repeats itself."""
        with self._lock:
            is_newest = self._drain()
            is_recent = time.monotonic() - self._reported_at_s <= self._expiry_s
            orders, self._orders = self._orders, []
            is_lost = self._device is None or not self._reader.is_alive()
            axes = self._axes if is_newest and is_recent and not is_lost else np.zeros(MOTION_SIZE)
        return Sample(axes, orders, "the SpaceMouse is not connected" if is_lost else None)

    def _read_on(self) -> None:
        while not self._closing.wait(_POLL_S if self._device else _REOPEN_S):
            if self._device is None:
                with contextlib.suppress(InputError):
                    self._device = _open(self._path)
            with self._lock:
                self._drain()

    def _drain(self) -> bool:
        """Whether the queue was emptied. It gives up early, so that a flood delays nobody."""
        from easyhid import HIDException

        for _ in range(_MOST_REPORTS_AT_ONCE if self._device else 0):
            try:
                state = self._device.read()
            except HIDException:  # As when it is unplugged.
                self._device.close()
                self._device = None
                self._forget()
                break
            if state.t in (self._stamp, -1):  # With no new report, it returns the last again.
                return True
            self._note(state)
        return False

    def _note(self, state: Any) -> None:
        self._stamp, self._reported_at_s = state.t, time.monotonic()
        self._axes = np.clip([state.x, state.y, state.z, state.roll, state.pitch, state.yaw], -1, 1)
        down = {index for index, is_down in enumerate(state.buttons) if is_down}
        self._orders += [_ORDERS[index] for index in down - self._down if index in _ORDERS]
        self._down: set[int] = down

    def _forget(self) -> None:
        self._axes, self._down = np.zeros(MOTION_SIZE), set()
        self._stamp, self._reported_at_s = None, -np.inf


def connected() -> dict[str, str]:
    """Models by path."""
    try:
        import pyspacemouse
    except ImportError:
        raise InputError("a SpaceMouse needs its library. Run: pip install pyspacemouse") from None
    except OSError:
        raise _no_hidapi() from None
    try:
        return dict(pyspacemouse.get_connected_devices_by_path())
    except RuntimeError:
        raise _no_hidapi() from None


def _no_hidapi() -> InputError:
    return InputError("a SpaceMouse needs hidapi. Run: apt-get install libhidapi-hidraw0")


def _open(path: str | None) -> Any:
    found = connected()
    listed = ", ".join(f"{name} at {where}" for where, name in found.items())
    if not found:
        raise InputError(
            "no SpaceMouse is connected. Plug it into the actor's machine, or use "
            "operator=keyboard."
        )
    if path is None and len(found) > 1:
        raise InputError(f"there is {listed}. Choose one with operator.person.device=PATH.")
    path = str(Path(path).resolve()) if path else next(iter(found))
    if path not in found:
        raise InputError(f"no SpaceMouse is at {path}, but there is {listed}. Name one of those.")
    import pyspacemouse

    try:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints, and stdout is for results.
            return pyspacemouse.open_by_path(path, axis_convention=pyspacemouse.AxisConvention.ROS)
    except (RuntimeError, OSError):
        rule = UDEV_RULE % pyspacemouse.get_device_specs()[found[path]].vendor_id
        raise InputError(
            f"the {found[path]} at {path} cannot be opened. Join the group plugdev, put this in "
            f"/etc/udev/rules.d/70-spacemouse.rules, and plug it in again: {rule}"
        ) from None
