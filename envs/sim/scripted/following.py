"""For a user's scene: head for its `next_pose`."""

from collections.abc import Iterator

import numpy as np

from robot_rl.envs.sim.scripted.skill import METRES_PER_RAD, Move, Skill, shifted

_MISS_M = (0.015, 0.03)


class FollowingSkill(Skill):
    def move(self) -> Move:
        aim = self.scene.next_pose()
        distance_m, turn_rad = self.scene.tool().distance_to(aim)
        return Move((aim,), to_go_m=distance_m + METRES_PER_RAD * turn_rad)

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Follows the same path, displaced to one side."""
        aside = rng.normal(size=2)
        aside_m = rng.uniform(*_MISS_M) * aside / np.linalg.norm(aside)
        return (Move((shifted(self.scene.next_pose(), *aside_m),)) for _ in self._lasting(3.0))
