"""For `handover`: one arm picks the bar up and offers it, the other takes it and lays it down."""

from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.handover import GRASP_FROM_MIDDLE_M, HandoverScene
from robot_rl.envs.sim.scripted.skill import (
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
_LOWEST_M = 0.082  # Just above where the second arm's limits stop it.
_MAX_TILT_RAD = 0.15  # A bar that has slipped further is put down, and picked up anew.
_PUT_DOWN = level(np.array([0.5, -0.1, 0.055]), 0)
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
        if abs(scene.bar().rotation.apply([1, 0, 0])[2]) > _MAX_TILT_RAD and not taker.closed:
            aim, to_go_m = descend(tools[0], _PUT_DOWN, 0.04, 0.02)
            return staged((aim, _WAITING), (to_go_m > 0.008, False), _GRASPING, to_go_m + 0.05)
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
            to_go_m += 0.02 * (1 + giver.closed)
            return staged((None, None), (False, True), _PLACING, to_go_m)
        is_clear = scene.tool(0).position_m[2] > min(bar.position_m[2] + 0.02, 0.16)
        off_m = scene.tool(1).position_m - drop.position_m
        is_down = off_m[2] < 0.004 or scene.tool(1).position_m[2] < _LOWEST_M
        is_there = is_down and np.linalg.norm(off_m[:2]) < 0.005
        return staged((_CLEAR, aim if is_clear else None), (False, not is_there), _PLACING, to_go_m)

    def _grasp(self, arm: int) -> Pose:
        bar = self.scene.bar()
        end = bar.position_m + bar.rotation.apply([(1 if arm else -1) * GRASP_FROM_MIDDLE_M, 0, 0])
        return level(end, heading_rad(bar) + arm * np.pi)
