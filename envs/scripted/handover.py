"""For `handover`: one arm picks the bar up and offers it, the other takes it and lays it down."""

from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.scenes.handover import GRASP_FROM_MIDDLE_M, HandoverScene
from robot_rl.envs.scripted.skill import (
    Move,
    Skill,
    carrying,
    descend,
    heading_rad,
    level,
    pick,
    shifted,
    staged,
)

_OFFER = level(np.array([0.515, 0.0, 0.12]), 0)
_CLEAR = shifted(_OFFER, 0, 0, -0.045)
_WAITING = level(np.array([0.685, 0.0, 0.165]), np.pi)
_GRASPING, _OFFERING, _PLACING, _DONE = range(4)


class HandoverSkill(Skill):
    scene: HandoverScene

    def move(self) -> Move:
        return self._pass_on(self.scene.seat())

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Takes an empty hand to the rest, or lets go of the bar beside it or on its rim."""
        seat = self.scene.seat()
        if rng.random() < 0.3:
            empty = shifted(seat, GRASP_FROM_MIDDLE_M, *rng.uniform(-0.01, 0, 2), 0, 0, np.pi)
            yield from (Move((None, empty), (False, False)) for _ in self._lasting(3.0))
            return
        wrong = shifted(seat, 0, rng.choice([-1, 1]) * rng.uniform(0.024, 0.045), -0.009)
        yield from self._until(_PLACING)
        while (move := self._pass_on(wrong)).closed[1]:
            yield move
        yield from (Move((None, None), (False, False)) for _ in self._lasting(1.5))

    def _pass_on(self, seat: Pose) -> Move:
        scene, (giver, taker) = self.scene, self.hands
        tools = scene.tool(0), scene.tool(1)
        if taker.is_holding:
            return self._place(seat)
        if scene.is_seated():
            return staged((_CLEAR, self._grasp(1)), (False, False), _DONE, 0)
        if not giver.is_holding:
            aim, closed, to_go_m = pick(tools[0], giver, self._grasp(0))
            return staged((aim, _WAITING), (closed, False), _GRASPING, to_go_m)
        left_m = tools[0].distance_to(_OFFER)[0]
        aim, closed, to_go_m = pick(tools[1], taker, self._grasp(1))
        if left_m > 0.02 and not taker.closed:
            aim, closed = _WAITING, False
        return staged((None if taker.closed else _OFFER, aim), (True, closed), _OFFERING, to_go_m)

    def _place(self, seat: Pose) -> Move:
        scene, giver, bar = self.scene, self.hands[0], self.scene.bar()
        upright = level(bar.position_m, heading_rad(bar))  # It may lie on any of its sides.
        drop = carrying(scene.tool(1), upright, shifted(seat, 0, 0, -0.002))
        drop = level(drop.position_m, heading_rad(drop))
        aim, to_go_m = descend(scene.tool(1), drop, 0.025, 0.008)
        if giver.closed or giver.moving:
            return staged(
                (None, None), (False, True), _PLACING, to_go_m + 0.02 * (1 + giver.closed)
            )
        is_clear = scene.tool(0).position_m[2] > bar.position_m[2] + 0.02
        is_there = scene.tool(1).distance_to(drop)[0] < 0.006
        return staged((_CLEAR, aim if is_clear else None), (False, not is_there), _PLACING, to_go_m)

    def _grasp(self, arm: int) -> Pose:
        bar = self.scene.bar()
        end = bar.position_m + bar.rotation.apply([(1 if arm else -1) * GRASP_FROM_MIDDLE_M, 0, 0])
        return level(end, heading_rad(bar) + arm * np.pi)
