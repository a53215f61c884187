"""`handover`: two arms face each other. Only the first reaches the bar, and the second the rest."""

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.arm import SECOND
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, RELEASED_OPENING, Scene, add_board

BAR_HALF_M = np.array([0.11, 0.012, 0.012])
GRASP_FROM_MIDDLE_M = 0.085
_SECOND_BASE_M = [1.2, 0, 0]
_BAR_M = np.array([0.585, -0.1, BOARD_TOP_M + BAR_HALF_M[2]])
_REST_M = np.array([0.6, 0.1, 0.075])  # The middle of its floor.
_REST_HALF_M = (0.045, 0.025)
_HANDS = 2  # A contact bit of their own, so that they collide with each other.


class HandoverScene(Scene):
    arm_prefixes = ("", SECOND)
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
        second = self.robot_spec()
        for one in (spec, second):
            for geom in one.geoms:
                if geom.contype and geom.parent.name != "world":
                    geom.contype |= _HANDS if one is spec else 0
                    geom.conaffinity |= _HANDS if one is second else 0
        frame = spec.worldbody.add_frame(pos=_SECOND_BASE_M, quat=[0, 0, 0, 1])
        spec.attach(second, prefix=SECOND, frame=frame)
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
