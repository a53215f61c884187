"""For `peg_insert` and `pcb_insert`: line up over the mouth, feel for it, and push home."""

from collections.abc import Iterator

import numpy as np

from robot_rl.envs.sim.scenes.pcb import PIN_LENGTH_M, PcbScene
from robot_rl.envs.sim.scenes.peg import HOLE_DEPTH_M, PegScene
from robot_rl.envs.sim.scripted.skill import METRES_PER_RAD, Move, Skill, carrying, shifted

_ENTERED_M = 0.001


class PegSkill(Skill):
    scene: PegScene | PcbScene
    _mouth_m = 0.015  # Further out, a tip that is low is beside the fixture.
    _press_m, _funnel_slope = 0.005, 2.0

    def move(self) -> Move:
        off = self.scene.mouth().offset_to(self.scene.tip())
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

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Rests on the rim, then goes down beside the socket, or stops halfway in."""
        outwards = _bearing(rng)
        assert isinstance(self.scene, PegScene)
        rim_m = outwards * rng.uniform(0.002, 0.012)
        beside_m = outwards / np.abs(outwards).max() * (self.scene.socket_width_m / 2 + 0.015)
        askew_rad = rng.uniform(-1, 1, 3) * [0.05, 0.05, 0.15]
        plan = [(1.2, [*rim_m, -0.003, *askew_rad]), (0.8, [*rim_m, 0.01, *askew_rad])]
        if rng.random() < 0.5:
            plan += [(1.0, [*beside_m, -0.008]), (1.3, [*beside_m, 0.04])]
        else:
            partway_m = rng.uniform(0.4, 0.75) * HOLE_DEPTH_M
            plan += [(0.4, [*rim_m, -0.004]), (1.2, [0, 0, 0.001]), (2.0, [0, 0, partway_m])]
        return self._following(plan)

    def _following(self, plan: list[tuple[float, list]]) -> Iterator[Move]:
        return (self._tip_to(*aim) for span_s, aim in plan for _ in self._lasting(span_s))

    def _tip_to(self, *offset: float) -> Move:
        scene = self.scene
        return Move((carrying(scene.tool(), scene.tip(), shifted(scene.mouth(), *offset)),))


class PcbSkill(PegSkill):
    _mouth_m = 0.0015
    _press_m, _funnel_slope = 0.003, 3.0

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Stands the pins on the board in two places, then stops halfway in."""
        far_m, near_m = _bearing(rng) * rng.uniform(0.004, 0.02), _bearing(rng) * 0.0025
        askew_rad = rng.uniform(-1, 1, 3) * [0.03, 0.03, 0.15]
        partway_m = rng.uniform(0.3, 0.6) * PIN_LENGTH_M
        plan = [(1.8, [*far_m, -0.002, *askew_rad]), (0.8, [*far_m, 0.01, *askew_rad])]
        plan += [(1.2, [*near_m, -0.002]), (0.7, [*near_m, 0.01]), (1.2, [0, 0, -0.002])]
        return self._following([*plan, (1.6, [0, 0, partway_m])])


def _bearing(rng: np.random.Generator) -> np.ndarray:
    angle_rad = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle_rad), np.sin(angle_rad)])
