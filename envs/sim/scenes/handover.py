"""`handover`: two arms face each other. Only the first reaches the bar, and the second the rest."""

from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, RELEASED_OPENING, Scene, add_board
from robot_rl.scripting import (
    Move,
    carrying,
    descend,
    heading_rad,
    level,
    pick,
    shifted,
    staged,
)

BAR_HALF_M = np.array([0.11, 0.012, 0.012])
GRASP_FROM_MIDDLE_M = 0.085
_BAR_M = np.array([0.585, -0.1, BOARD_TOP_M + BAR_HALF_M[2]])
_REST_M = np.array([0.6, 0.1, 0.075])  # The middle of its floor.
_REST_HALF_M = (0.045, 0.025)
_OFFER = level(np.array([0.515, 0.0, 0.12]), 0)
_CLEAR = shifted(_OFFER, 0, 0, -0.045)
_WAITING = level(np.array([0.685, 0.0, 0.165]), np.pi)
_LOWEST_M = 0.082  # Just above where the second arm's limits stop it.
_MAX_TILT_RAD = 0.15  # A bar that has slipped further is put down, and picked up anew.
_PUT_DOWN = level(np.array([0.5, -0.1, 0.055]), 0)
_GRASPING, _OFFERING, _PLACING, _DONE = range(4)


class HandoverScene(Scene):
    second_base = Pose.from_array([1.2, 0, 0, 0, 0, 1, 0])  # It faces the first.
    overview_m = (1.02, -0.42, 0.42)

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, _REST_M)[None])

    def put_back(self, rng: np.random.Generator) -> None:
        self.set_loose(self.scattered(rng, _BAR_M))

    def bar(self) -> Pose:
        return self.part("bar")

    def seat(self) -> Pose:
        """The bar's pose when it lies in the middle of the rest."""
        return self.part("rest").moved(np.array([0, 0, -BAR_HALF_M[2], 0, 0, 0]))

    def is_seated(self) -> bool:
        return bool(np.all(np.abs(self.seat().offset_to(self.bar())[:3]) < [*_REST_HALF_M, 0.002]))

    def succeeded(self) -> bool:
        return self.is_seated() and min(self.opening(0), self.opening(1)) > RELEASED_OPENING

    def is_ready_to_start(self) -> bool:
        return self._lies_within(self._settings.spread_m + 0.015, self._settings.spread_rad + 0.1)

    def is_lost(self) -> bool:
        is_down = self.bar().position_m[2] < _BAR_M[2] + 0.002
        return bool(is_down and not self._lies_within(0.06, 0.4))

    def _lies_within(self, reach_m: float, turn_rad: float) -> bool:
        """Whether the bar lies this near its usual place, on any of its sides."""
        bar = self.bar()
        off_m, along = np.abs(bar.position_m - _BAR_M), bar.rotation.apply([1, 0, 0])
        return bool(np.all(off_m < [reach_m, reach_m, 0.002]) and along[0] > np.cos(turn_rad))

    def furnish(self, spec: mujoco.MjSpec) -> None:
        add_board(spec, centre_x_m=0.6)
        bar = spec.worldbody.add_body(name="bar", pos=_BAR_M)
        bar.add_freejoint()
        bar.add_geom(size=BAR_HALF_M, density=400, rgba=[0.9, 0.35, 0.1, 1])
        rest = spec.worldbody.add_body(name="rest", mocap=True, pos=_REST_M)
        (x_m, y_m), z_m = _REST_HALF_M, (_REST_M[2] - BOARD_TOP_M) / 2
        rest.add_geom(pos=[0, 0, -z_m], size=[x_m, y_m, z_m], rgba=[0.2, 0.4, 0.8, 1])
        for side in (-1, 1):
            place_m = [0, side * (y_m + 0.002), 0]
            rest.add_geom(pos=place_m, size=[x_m, 0.002, 0.008], rgba=[0.1, 0.2, 0.5, 1])

    def next_move(self) -> Move:
        """One arm picks the bar up and offers it, the other takes it and lays it down."""
        return self._pass_on(self.seat())

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Takes an empty hand to the rest, or lets go of the bar beside it or on its rim."""
        seat = self.seat()
        if rng.random() < 0.3:
            empty = shifted(seat, GRASP_FROM_MIDDLE_M, *rng.uniform(-0.01, 0, 2), 0, 0, np.pi)
            yield from (Move((None, empty), (False, False)) for _ in self.lasting(3.0))
            return
        wrong = shifted(seat, 0, rng.choice([-1, 1]) * rng.uniform(0.024, 0.045), -0.009)
        yield from self.until_stage(_PLACING)
        while (move := self._pass_on(wrong)).each_closed[1]:
            yield move
        yield from (Move((None, None), (False, False)) for _ in self.lasting(1.5))

    def _pass_on(self, seat: Pose) -> Move:
        giver, taker = self.grippers
        tools = self.tool(0), self.tool(1)
        if taker.is_holding:
            return self._place(seat)
        if self.is_seated():
            return staged((_CLEAR, self._grasp(1)), (False, False), _DONE, 0)
        if not giver.is_holding:
            aim, closed, to_go_m = pick(tools[0], giver, self._grasp(0))
            return staged((aim, _WAITING), (closed, False), _GRASPING, to_go_m)
        if abs(self.bar().rotation.apply([1, 0, 0])[2]) > _MAX_TILT_RAD and not taker.closed:
            aim, to_go_m = descend(tools[0], _PUT_DOWN, 0.04, 0.02)
            return staged((aim, _WAITING), (to_go_m > 0.008, False), _GRASPING, to_go_m + 0.05)
        left_m = tools[0].distance_to(_OFFER)[0]
        aim, closed, to_go_m = pick(tools[1], taker, self._grasp(1))
        if left_m > 0.02 and not taker.closed:
            aim, closed = _WAITING, False
        return staged((None if taker.closed else _OFFER, aim), (True, closed), _OFFERING, to_go_m)

    def _place(self, seat: Pose) -> Move:
        giver, bar = self.grippers[0], self.bar()
        upright = level(bar.position_m, heading_rad(bar))  # It may lie on any of its sides.
        drop = carrying(self.tool(1), upright, shifted(seat, 0, 0, -0.002))
        drop = level(drop.position_m, heading_rad(drop))
        aim, to_go_m = descend(self.tool(1), drop, 0.025, 0.008)
        if giver.closed or giver.moving:
            to_go_m += 0.02 * (1 + giver.closed)
            return staged((None, None), (False, True), _PLACING, to_go_m)
        is_clear = self.tool(0).position_m[2] > min(bar.position_m[2] + 0.02, 0.16)
        off_m = self.tool(1).position_m - drop.position_m
        is_down = off_m[2] < 0.004 or self.tool(1).position_m[2] < _LOWEST_M
        is_there = is_down and np.linalg.norm(off_m[:2]) < 0.005
        return staged((_CLEAR, aim if is_clear else None), (False, not is_there), _PLACING, to_go_m)

    def _grasp(self, arm: int) -> Pose:
        bar = self.bar()
        end = bar.position_m + bar.rotation.apply([(1 if arm else -1) * GRASP_FROM_MIDDLE_M, 0, 0])
        return level(end, heading_rad(bar) + arm * np.pi)
