"""For `cable_route`: lay the cable over the clip, just behind the connector, and press it in."""

from collections.abc import Iterator

import numpy as np

from robot_rl.envs.sim.scenes.cable import LIPS_ABOVE_SEAT_M, CableScene
from robot_rl.envs.sim.scripted.skill import METRES_PER_RAD, Move, Skill, shifted

_AHEAD_M = 0.023  # Of the clip. Further off, the cable bends rather than snap in.
_PITCH_RAD = 0.2  # So that the cable leaves the hand downwards, and does not arch over the clip.
_ON_LIPS_M, _PRESS_M = LIPS_ABOVE_SEAT_M + 0.006, 0.004


class CableSkill(Skill):
    scene: CableScene

    def move(self) -> Move:
        off = shifted(self.scene.seat(), _AHEAD_M).offset_to(self.scene.tool())
        off[4] -= _PITCH_RAD
        crossing_m = self.scene.crossing_m()
        y_m, z_m = off[1:3] if crossing_m is None else crossing_m
        mismatch_m = abs(y_m) + abs(off[0]) / 3 + METRES_PER_RAD * np.linalg.norm(off[3:])
        if z_m > -LIPS_ABOVE_SEAT_M and abs(y_m) > 0.004:  # Beside the clip.
            aim = [off[0], off[1], -0.03]
        else:
            funnel_m = _PRESS_M - 5 * max(0, mismatch_m - 0.001)
            aim = [0, off[1] - y_m, max(funnel_m, -_ON_LIPS_M - 0.006 - mismatch_m / 4)]
        return self._to(*aim)._replace(to_go_m=abs(y_m) + abs(off[0]) + abs(off[2] - _PRESS_M))

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Rests the cable on the lips, then lays it down beside the clip."""
        x_m, y_m = rng.uniform(-0.004, 0.03), rng.choice([-1, 1]) * rng.uniform(0.008, 0.018)
        plan = [(1.8, [0, 0, -0.025]), (1.2, [0, 0, -_ON_LIPS_M - rng.uniform(0, 0.003)])]
        plan += [(1.0, [x_m, y_m, -0.028]), (1.5, [x_m, y_m, _PRESS_M]), (0.8, [x_m, 0, _PRESS_M])]
        return (self._to(*aim) for span_s, aim in plan for _ in self._lasting(span_s))

    def _to(self, x_m: float, y_m: float, z_m: float) -> Move:
        return Move((shifted(self.scene.seat(), _AHEAD_M + x_m, y_m, z_m, 0, _PITCH_RAD),))
