"""For `usb_pick_insert`: grasp the stick, line its tip up with the mouth, and push it in."""

from collections.abc import Iterator

import numpy as np

from robot_rl.envs.sim.scenes.usb import DEPTH_M, UsbScene
from robot_rl.envs.sim.scripted.skill import (
    METRES_PER_RAD,
    Move,
    Skill,
    carrying,
    heading_rad,
    level,
    pick,
    shifted,
    staged,
)

_ABOVE_MIDDLE_M = 0.006  # So that the fingertips just clear the board.
_ENTERED_M = 0.0025
_GRASPING, _CARRYING, _ENTERED = range(3)


class UsbSkill(Skill):
    scene: UsbScene

    def move(self) -> Move:
        scene, hand = self.scene, self.hands[0]
        if not hand.is_holding:
            plug = scene.plug()
            grasp = shifted(level(plug.position_m, heading_rad(plug)), 0, 0, -_ABOVE_MIDDLE_M)
            aim, closed, to_go_m = pick(scene.tool(), hand, grasp)
            return staged((aim,), (closed,), _GRASPING, to_go_m)
        off = scene.mouth().offset_to(scene.tip())
        depth_m, sideways_m = off[0], float(np.linalg.norm(off[1:3]))
        mismatch_m = sideways_m + METRES_PER_RAD * np.linalg.norm(off[3:])
        if depth_m > _ENTERED_M and sideways_m < 0.003:
            return staged(self._tip_to(depth_m + 0.015), (True,), _ENTERED, -depth_m)
        if depth_m > _ENTERED_M:  # Past the hub's face: straight back first.
            aims = self._tip_to(-0.02, *off[1:3])
        else:
            aims = self._tip_to(max(0.007 - 3 * mismatch_m, -0.003 - mismatch_m / 4))
        return staged(aims, (True,), _CARRYING, sideways_m + abs(depth_m))

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Presses the tip on the hub's face, then passes over the hub, or stops halfway in."""
        yield from self._until(_CARRYING)
        y_m, z_m = rng.choice([-1, 1], 2) * rng.uniform([0, 0.003], [0.008, 0.006])
        plan = [(2.0, [-0.006, y_m, z_m]), (0.8, [0.006, y_m, z_m])]
        if rng.random() < 0.4:
            plan += [(1.0, [-0.008, y_m, -0.014]), (1.2, [DEPTH_M, y_m, -0.013])]
        else:
            plan += [(1.3, [-0.003]), (1.8, [rng.uniform(0.3, 0.6) * DEPTH_M])]
        for span_s, aim in plan:
            yield from (Move(self._tip_to(*aim), (True,)) for _ in self._lasting(span_s))

    def _tip_to(self, *offset: float) -> tuple:
        scene = self.scene
        return (carrying(scene.tool(), scene.tip(), shifted(scene.mouth(), *offset)),)
