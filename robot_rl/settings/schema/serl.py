"""The keys under `rig.server`. Values and their meaning are in configs/rig/serl_http.yaml."""

import re
from dataclasses import dataclass

from robot_rl.core.errors import InputError
from robot_rl.settings.schema import types as t


@dataclass(frozen=True)
class SerlServerSettings:
    url: t.Text
    timeout_s: t.Seconds
    stuck_s: t.Seconds
    open_position: t.Number
    closed_position: t.Number
    gripper_travel_s: t.Seconds

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?a)http://([\w.-]+|\[[\da-fA-F:]+\]):[1-5]?\d{1,4}/?", self.url):
            raise InputError(f"rig.server.url must be http://HOST:PORT, not '{self.url}'.")
        if self.open_position == self.closed_position:
            raise InputError("rig.server.open_position must differ from its closed_position.")
