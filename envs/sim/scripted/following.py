"""For `push_puck` and a user's scene: head for its `next_pose`."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.scripted.skill import METRES_PER_RAD, Move, Skill, shifted

_MISS_M = (0.015, 0.03)
_MEMORY_S = 3.0


class FollowingSkill(Skill):
    """Each step is judged by the aim that it had, so a new waypoint is no setback."""

    def __init__(self, scene: Scene, control_hz: float) -> None:
        super().__init__(scene, control_hz)
        self._recent: deque[Pose] = deque(maxlen=max(1, round(_MEMORY_S * control_hz)))
        self._aim: Pose | None = None
        self._progress_m = self._strayed_m = 0.0

    def move(self) -> Move:
        tool = self.scene.tool()
        if self._aim:
            *earlier_m, now_m = (_distance_m(pose, self._aim) for pose in (*self._recent, tool))
            # Going to and fro between two waypoints is no progress.
            self._progress_m += max(0, min(earlier_m) - now_m)
            self._strayed_m = max(0, self._strayed_m + now_m - earlier_m[-1])
        self._recent.append(tool)
        self._aim = self.scene.next_pose()
        return Move((self._aim,), to_go_m=self._strayed_m - self._progress_m)

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Follows the same path, displaced to one side."""
        aside = rng.normal(size=2)
        aside_m = rng.uniform(*_MISS_M) * aside / np.linalg.norm(aside)
        return (Move((shifted(self.scene.next_pose(), *aside_m),)) for _ in self._lasting(3.0))


def _distance_m(pose: Pose, aim: Pose) -> float:
    distance_m, turn_rad = pose.distance_to(aim)
    return float(distance_m + METRES_PER_RAD * turn_rad)
