"""The shared-memory link between the control loop and the console's process.

Each direction has one mailbox, with only the newest message. So neither side can make the other
wait, and a flood of messages does not slow a read.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from robot_rl.core.actions import MOTION_SIZE
from robot_rl.devices.mailbox import Mailbox

_CAPACITIES_BYTES = (2**26, 2**20)
_LENGTH = struct.Struct("<I")
ConsoleCommand = dict[str, Any]  # "do" names it.


@dataclass
class PageInput:
    heard_at_s: float = 0.0  # From the page that has control, on the monotonic clock.
    absence: str | None = "no page has control"
    device_trouble: str | None = None
    axes: list[float] = field(default_factory=lambda: [0.0] * MOTION_SIZE)
    fine: bool = False
    # For each axis, how often a key of it has gone down, and the last one's sign.
    taps: list[int] = field(default_factory=lambda: [0] * MOTION_SIZE)
    tap_signs: list[float] = field(default_factory=lambda: [0.0] * MOTION_SIZE)
    commands: list[ConsoleCommand] = field(default_factory=list)  # The latest, oldest first.
    commands_given: int = 0
    stopped: bool = False


def packed(metadata: Mapping[str, Any], pictures: Mapping[str, bytes]) -> bytes:
    """Packs a message for the page: the length of its JSON, the JSON, and the image files."""
    sizes = [[name, len(picture)] for name, picture in pictures.items()]
    text = json.dumps({**metadata, "pictures": sizes}).encode()
    return b"".join([_LENGTH.pack(len(text)), text, *pictures.values()])


class PageLink:
    def __init__(self, descriptors: Sequence[int] | None = None) -> None:
        """Creates the link, or in the console, opens the control loop's by its `descriptors`."""
        self.views, self._inputs = map(Mailbox, _CAPACITIES_BYTES, descriptors or (None, None))
        self.descriptors = (self.views.file.fileno(), self._inputs.file.fileno())
        self._heard = PageInput()
        self.ending: dict[str, Any] = {}  # What the page shows once the command has ended.

    def show(self, status: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
        self.views.put(packed(status, pictures))

    def tell(self, given: PageInput) -> None:
        self._inputs.put(json.dumps(vars(given)).encode())

    def listen(self) -> PageInput:
        if message := self._inputs.newest():
            self._heard = PageInput(**json.loads(message))
        return self._heard

    def close(self) -> None:
        self.views.file.close()
        self._inputs.file.close()
