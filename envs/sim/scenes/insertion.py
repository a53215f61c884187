"""What `peg_insert` and `pcb_insert` share: line up over the mouth, feel for it, and push home."""

import abc
from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import METRES_PER_RAD, Move, carrying, shifted

_ENTERED_M = 0.001


class InsertionScene(Scene):
    _mouth_m = 0.015  # Further out, a tip that is low is beside the fixture.
    _press_m, _funnel_slope = 0.005, 2.0

    @abc.abstractmethod
    def tip(self) -> Pose: ...

    @abc.abstractmethod
    def mouth(self) -> Pose: ...

    def next_move(self) -> Move:
        off = self.mouth().offset_to(self.tip())
        sideways_m, depth_m = float(np.linalg.norm(off[:2])), off[2]
        mismatch_m = sideways_m + METRES_PER_RAD * np.linalg.norm(off[3:])
        entered = depth_m > _ENTERED_M and sideways_m < self._mouth_m
        if entered:
            aim = [0, 0, depth_m + 0.03]
        elif depth_m > _ENTERED_M:
            aim = [*off[:2], -0.03]  # Straight up first.
        else:  # Down a funnel, which ends in a light press on the rim.
            funnel_m = self._press_m - self._funnel_slope * mismatch_m
            aim = [0, 0, max(funnel_m, -0.002 - mismatch_m / 4)]
        # Going down counts as progress only as far as the rim, unless it is into the hole.
        to_go_m = sideways_m + (-depth_m if entered else abs(depth_m))
        return self._tip_to(*aim)._replace(stage=int(entered), to_go_m=to_go_m)

    def _following(self, plan: list[tuple[float, list]]) -> Iterator[Move]:
        return (self._tip_to(*aim) for span_s, aim in plan for _ in self.lasting(span_s))

    def _tip_to(self, *offset: float) -> Move:
        return Move((carrying(self.tool(), self.tip(), shifted(self.mouth(), *offset)),))


def random_bearing(rng: np.random.Generator) -> np.ndarray:
    angle_rad = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle_rad), np.sin(angle_rad)])
