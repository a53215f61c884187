"""What the console's Live tab shows of the rig and the loop."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.core.episode import Observation, largest_force_n
from robot_rl.core.errors import Interrupted
from robot_rl.core.geometry import Pose
from robot_rl.core.images import compressed, side_by_side
from robot_rl.core.log import recent_messages
from robot_rl.core.protocols import Direct
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.rollout.whereabouts import whereabouts
from robot_rl.settings.schema.root import Settings

_MIN_GAP_S = 0.07  # Every step is shown at 10 Hz, but not when the simulator runs flat out.
_NOTICE_S = 6.0
_RATE_CYCLES = 20
_LAST_FRAME = "(last frame)"  # In place of a camera's name.
Link = tuple[bool, str]  # Whether a connection is healthy, and its state in words.


class LiveView:
    """Sends status and frames to the console. With no console, it does nothing."""

    def __init__(self, page: PageLink | None, settings: Settings) -> None:
        self._page, self._settings = page, settings
        self._shown_at_s = -math.inf
        self._cycles_s: deque[float] = deque(maxlen=_RATE_CYCLES)
        self.shows_uncropped = False
        self.links: dict[str, Callable[[], Link]] = {}

    @property
    def is_watched(self) -> bool:
        return self._page is not None

    @property
    def is_due(self) -> bool:
        return self.is_watched and time.monotonic() - self._shown_at_s >= _MIN_GAP_S

    def note_cycle(self) -> None:
        now_s = time.monotonic()
        if self._cycles_s and now_s - self._cycles_s[-1] > 3 * self._settings.task.period_s:
            self._cycles_s.clear()  # The loop was not running.
        self._cycles_s.append(now_s)

    def keep_last_frame(self, images: Sequence[np.ndarray]) -> None:
        """The end of an episode, to show while the operator is asked about it."""
        if self.is_watched:
            self._last_frame = compressed(side_by_side(images), lossy=True)

    def show_step(self, status: Mapping[str, Any], rig: Rig, seen: Observation) -> None:
        pictures = {name: compressed(pixels, lossy=True) for name, pixels in seen.images.items()}
        sensors = {"arm": (True, "connected"), "cameras": (True, "fresh")}
        status = {**status, **self._add_overviews(rig, seen.tool_poses, status["arm"], pictures)}
        self._show(status, pictures, float(largest_force_n(seen.state)), sensors)

    def show_rig(self, status: Mapping[str, Any], rig: Rig | None) -> None:
        """Reads and shows the sensors between episodes, when nothing else reads them."""
        if rig is None:
            self._show(status, {}, 0.0, {"arm": (False, "connecting")})
            return
        pictures, states = {}, [arm.read() for arm in rig.arms]
        fault = next((state.fault for state in states if state.fault), None)
        for name, camera in rig.cameras.items():
            with contextlib.suppress(Interrupted):
                frame = camera.read()
                whole = frame.uncropped if self.shows_uncropped else None
                pictures[name] = whole or compressed(frame.pixels, lossy=True)
        stale = ", ".join(name for name in rig.cameras if name not in pictures)
        sensors = {
            "arm": (False, fault.reason) if fault else (True, "connected"),
            "cameras": (False, f"no frame from {stale}") if stale else (True, "fresh"),
        }
        doings = (arm.bridge_is for arm in rig.arms if isinstance(arm, RemoteArm))
        position_m, bridge_is = states[0].pose.position_m.tolist(), next(filter(None, doings), None)
        force_n = max(float(np.linalg.norm(state.wrench.force_n)) for state in states)
        more = {"position_m": position_m, "bridge_is": bridge_is}
        more["awaits_arming"] = isinstance(rig.arm, Direct) and rig.arm.awaits_arming
        more |= self._add_overviews(rig, [state.pose for state in states], status["arm"], pictures)
        self._show({**status, **more}, pictures, force_n, sensors)

    def _add_overviews(
        self, rig: Rig, tools: Sequence[Pose], arm: int, pictures: dict[str, bytes]
    ) -> dict[str, Any]:
        """Adds to `pictures`, and returns what to draw on them and beside them."""
        for name, camera in rig.overviews.items():
            with contextlib.suppress(Interrupted):
                pictures[name] = compressed(camera.read().pixels, lossy=True)
        names = [*rig.overviews, *rig.cameras]
        where = whereabouts(self._settings, rig, tools, arm, names)
        return {"where": where, "overviews": [*rig.overviews], "cameras": [*rig.cameras]}

    def _show(
        self,
        status: Mapping[str, Any],
        pictures: Mapping[str, bytes],
        force_n: float,
        sensors: Mapping[str, Link],
    ) -> None:
        assert self._page
        now_s, cycles_s, task = time.monotonic(), self._cycles_s, self._settings.task
        span_s = cycles_s[-1] - cycles_s[0] if cycles_s else 0.0
        is_running = span_s > 0 and now_s - cycles_s[-1] < 3 * task.period_s
        links = {**sensors, **{name: health() for name, health in self.links.items()}}
        common = {
            "force_n": force_n,
            "force_limit_n": task.limits.force_n,
            "loop_hz": (len(cycles_s) - 1) / span_s if is_running else None,
            "control_hz": task.control_hz,
            "links": links,
            "notices": [text for at_s, text in recent_messages if now_s - at_s < _NOTICE_S],
        }
        if status.get("question"):
            pictures = {**pictures, _LAST_FRAME: self._last_frame}
        self._page.show({**common, **status}, pictures)
        self._shown_at_s = now_s
