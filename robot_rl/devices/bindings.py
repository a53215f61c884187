"""What each key and button does. The console's help is made from these tables."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np


class Axis(NamedTuple):
    name: str
    keys: tuple[str, str]  # For plus and minus. Browsers name a key by its place on a US keyboard.
    pad: str
    pad_ends: tuple[str, str] = ("", "")  # Short names for plus and minus, to draw on the views.


class Button(NamedTuple):
    does: str
    key: str
    pad: tuple[int, str]  # In the browsers' standard layout.
    spacemouse: str | None = None  # On a model with two buttons. `spacemouse.py` has the others.


# Along and about x, y and z, as the operator faces.
AXES = (
    Axis("forward / back", ("KeyW", "KeyS"), "left stick ↕", ("L↑", "L↓")),
    Axis("left / right", ("KeyA", "KeyD"), "left stick ↔", ("L←", "L→")),
    Axis("up / down", ("KeyE", "KeyQ"), "RT / LT", ("RT", "LT")),
    Axis("roll", ("KeyL", "KeyJ"), "right stick ↔"),
    Axis("pitch", ("KeyI", "KeyK"), "right stick ↕"),
    Axis("yaw", ("KeyU", "KeyO"), "LB / RB"),
)
FINE_KEYS = ("ShiftLeft", "ShiftRight")
BUTTONS = {
    "success": Button("success", "Digit1", (0, "A"), "right button"),
    "failure": Button("failure", "Digit2", (1, "B")),
    "discard": Button("discard", "Digit3", (2, "X")),
    "overrule": Button("overrule the last episode", "Digit4", (12, "pad ↑")),
    "gripper": Button("gripper", "KeyG", (3, "Y"), "left button"),
    "switch_arm": Button("the other arm", "KeyT", (14, "pad ←")),
    "take_over": Button("take over with the leader, or hand back", "KeyR", (15, "pad →")),
    # Two buttons and not a toggle, so that pressing pause twice never starts the arm.
    "resume": Button("start or resume", "Enter", (9, "Start")),
    "pause": Button("pause", "Space", (8, "Back")),
    "stop": Button("stop", "Escape", (13, "pad ↓")),
}
PAD_AXES, PAD_BUTTONS = 4, 16


def key_axes(keys: Collection[str]) -> np.ndarray:
    return np.array([float((plus in keys) - (minus in keys)) for _, (plus, minus), *_ in AXES])


def pad_axes(sticks: Sequence[float], buttons: Sequence[float]) -> np.ndarray:
    left_x, left_y, right_x, right_y = sticks  # Right and down are positive.
    left_bumper, right_bumper, left_trigger, right_trigger = buttons[4:8]
    up, yaw = right_trigger - left_trigger, left_bumper - right_bumper
    return np.array([-left_y, -left_x, up, right_x, -right_y, yaw], float)


def key_help(device: str) -> dict[str, list[dict]]:
    """Returns the console's help for a device. The keyboard's buttons work with any device."""
    axes = []
    for axis in AXES:
        inputs = {"keyboard": [*map(_label, axis.keys)], "gamepad": [axis.pad]}.get(device, [])
        codes = axis.keys if device == "keyboard" else ()
        ends = {"keyboard": inputs, "gamepad": axis.pad_ends}.get(device, axis.name.split(" / "))
        axes.append({"does": axis.name, "inputs": inputs, "codes": codes, "ends": ends})
    buttons = []
    for name, button in BUTTONS.items():
        if name == ("switch_arm" if device == "leader" else "take_over"):
            continue
        own = {"gamepad": button.pad[1], "spacemouse": button.spacemouse}.get(device)
        inputs = [_label(button.key), *([own] if own else [])]
        buttons.append({"name": name, "does": button.does, "inputs": inputs, "codes": [button.key]})
    fine = {"does": "slowly, while held", "inputs": ["Shift"], "codes": FINE_KEYS}
    return {"axes": axes, "modifiers": [fine] * (device != "leader"), "buttons": buttons}


def _label(code: str) -> str:
    return code.removeprefix("Key").removeprefix("Digit").replace("Escape", "Esc")
