"""For `push_puck` and a user's scene: head for its `next_pose`."""

import itertools
from collections import deque
from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.scripted.skill import METRES_PER_RAD, Move, Skill, shifted

_MISS_M = (0.015, 0.03)
_VEERS, _VEER_S, _ON_COURSE_S, _REST_S = 4, (0.3, 0.8), (0.6, 1.4), 0.6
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
        """The scene's own, or else a disturbed demonstration. It ends if it succeeds after all."""
        poses = self.scene.near_miss(rng)
        if poses is None:
            poses = itertools.chain(self._replayed(), self._veering(rng))
        unsuccessful = itertools.takewhile(lambda _: not self.scene.succeeded(), poses)
        return (Move((pose,)) for pose in unsuccessful)

    def _replayed(self) -> list[Pose]:
        """A demonstration's path in another layout: its final pose, without its success."""
        return self.demonstrated + self.demonstrated[-1:] * len(self._lasting(_REST_S))

    def _veering(self, rng: np.random.Generator) -> Iterator[Pose]:
        """Tries the task, and is pushed to one side every so often."""
        for _ in range(_VEERS):
            aside = rng.normal(size=2)
            aside_m = rng.uniform(*_MISS_M) * aside / np.linalg.norm(aside)
            for _ in self._lasting(rng.uniform(*_VEER_S)):
                yield shifted(self.scene.next_pose(), *aside_m)
            for _ in self._lasting(rng.uniform(*_ON_COURSE_S)):
                yield self.scene.next_pose()


def _distance_m(pose: Pose, aim: Pose) -> float:
    distance_m, turn_rad = pose.distance_to(aim)
    return float(distance_m + METRES_PER_RAD * turn_rad)
