"""Measures progress for the scripted operator, where a scene's moves do not give `to_go_m`."""

from collections import deque
from collections.abc import Sequence

from robot_rl.core.geometry import Pose
from robot_rl.scripting import METRES_PER_RAD

_MEMORY_S = 3.0


class ProgressByAims:
    """Each step is judged by the aim that it had, so a new waypoint is no setback."""

    def __init__(self, control_hz: float) -> None:
        self._recent: deque[Sequence[Pose]] = deque(maxlen=max(1, round(_MEMORY_S * control_hz)))
        self._aims: Sequence[Pose | None] = ()
        self._progress_m = self._strayed_m = 0.0

    def to_go_m(self, tools: Sequence[Pose], next_aims: Sequence[Pose | None]) -> float:
        if self._aims:
            *earlier_m, now_m = map(self._distance_m, (*self._recent, tools))
            # Going to and fro between two waypoints is no progress.
            self._progress_m += max(0, min(earlier_m) - now_m)
            self._strayed_m = max(0, self._strayed_m + now_m - earlier_m[-1])
        self._recent.append(tools)
        self._aims = next_aims
        return self._strayed_m - self._progress_m

    def _distance_m(self, tools: Sequence[Pose]) -> float:
        pairs = (tool.distance_to(aim) for tool, aim in zip(tools, self._aims, strict=True) if aim)
        return sum(metres + METRES_PER_RAD * turn_rad for metres, turn_rad in pairs)
