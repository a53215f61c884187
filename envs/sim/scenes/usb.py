"""`usb_pick_insert`: a loose USB-A stick on a board, and a hub that it enters sideways."""

from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, Scene, add_board
from robot_rl.scripting import (
    METRES_PER_RAD,
    Move,
    carrying,
    heading_rad,
    level,
    pick,
    shifted,
    staged,
)

_GRIP_HALF_M = np.array([0.02, 0.009, 0.005])
_SHELL_HALF_M = np.array([0.006, 0.006, 0.00225])  # 12 x 4.5 mm,
_OPENING_HALF_M = (0.00625, 0.00255)  # in 12.5 x 5.1 mm,
_FLARE_M = 0.0012  # whose lips flare by this much.
DEPTH_M, SEATED_WITHIN_M = 0.010, 0.002
_TIP_M = _GRIP_HALF_M[0] + 2 * _SHELL_HALF_M[0]
_PLUG_M = np.array([0.45, -0.03, BOARD_TOP_M + _GRIP_HALF_M[2]])
_MOUTH_M = np.array([0.56, 0.03, BOARD_TOP_M + 0.02])
_HUB_HALF_M = (0.015, 0.02, 0.009)  # The last is how far it rises above the mouth.
_BLUE, _STEEL = [0.15, 0.35, 0.8, 1], [0.75, 0.77, 0.8, 1]
_ABOVE_MIDDLE_M = 0.006  # So that the fingertips just clear the board.
_ENTERED_M = 0.0025
_GRASPING, _CARRYING, _ENTERED = range(3)


class UsbScene(Scene):
    overview_m = (0.75, -0.28, 0.29)

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, _MOUTH_M)[None])

    def put_back(self, rng: np.random.Generator) -> None:
        self.set_loose(self.scattered(rng, _PLUG_M))

    def plug(self) -> Pose:
        return self.part("plug")

    def tip(self) -> Pose:
        return self.plug().moved(np.array([_TIP_M, 0, 0, 0, 0, 0]))

    def mouth(self) -> Pose:
        """Returns the pose of the port's opening: x points into the hub."""
        return self.part("hub")

    def succeeded(self) -> bool:
        depth_m, y_m, z_m = self.mouth().offset_to(self.tip())[:3]
        return bool(max(abs(y_m), abs(z_m)) < 0.002 and depth_m >= DEPTH_M - SEATED_WITHIN_M)

    def is_ready_to_start(self) -> bool:
        return self._lies_within(self._settings.spread_m + 0.012, self._settings.spread_rad + 0.2)

    def is_lost(self) -> bool:
        is_in_hand = self.tool().distance_to(self.plug())[0] < 0.025
        is_down = self.plug().position_m[2] < _PLUG_M[2] + 0.005
        return is_down and not is_in_hand and not self._lies_within(0.1, 0.6)

    def _lies_within(self, reach_m: float, turn_rad: float) -> bool:
        """Whether the plug lies flat, and this near its usual place."""
        off = np.abs(Pose.from_array([*_PLUG_M, 1, 0, 0, 0]).offset_to(self.plug()))
        return bool(np.all(off < [reach_m, reach_m, 0.002, 0.1, 0.1, turn_rad]))

    def furnish(self, spec: mujoco.MjSpec) -> None:
        add_board(spec)
        plug = spec.worldbody.add_body(name="plug", pos=_PLUG_M)
        plug.add_freejoint()
        plug.add_geom(size=_GRIP_HALF_M, density=2500, rgba=[0.85, 0.15, 0.12, 1])
        plug.add_geom(pos=[_TIP_M - _SHELL_HALF_M[0], 0, 0], size=_SHELL_HALF_M, rgba=_STEEL)
        _add_hub(spec.worldbody.add_body(name="hub", mocap=True, pos=_MOUTH_M))

    def next_move(self) -> Move:
        """Grasp the stick, line its tip up with the mouth, and push it in."""
        hand = self.grippers[0]
        if not hand.is_holding:
            plug = self.plug()
            grasp = shifted(level(plug.position_m, heading_rad(plug)), 0, 0, -_ABOVE_MIDDLE_M)
            aim, closed, to_go_m = pick(self.tool(), hand, grasp)
            return staged((aim,), (closed,), _GRASPING, to_go_m)
        off = self.mouth().offset_to(self.tip())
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
        yield from self.until_stage(_CARRYING)
        y_m, z_m = rng.choice([-1, 1], 2) * rng.uniform([0, 0.003], [0.008, 0.006])
        plan = [(2.0, [-0.006, y_m, z_m]), (0.8, [0.006, y_m, z_m])]
        if rng.random() < 0.4:
            plan += [(1.0, [-0.008, y_m, -0.014]), (1.2, [DEPTH_M, y_m, -0.013])]
        else:
            plan += [(1.3, [-0.003]), (1.8, [rng.uniform(0.3, 0.6) * DEPTH_M])]
        for span_s, aim in plan:
            yield from (Move(self._tip_to(*aim), (True,)) for _ in self.lasting(span_s))

    def _tip_to(self, *offset: float) -> tuple:
        return (carrying(self.tool(), self.tip(), shifted(self.mouth(), *offset)),)


def _add_hub(hub: mujoco.MjsBody) -> None:
    (long_m, wide_m, top_m), (half_y_m, half_z_m) = _HUB_HALF_M, _OPENING_HALF_M
    bottom_m, x_m = BOARD_TOP_M - _MOUTH_M[2], _FLARE_M + long_m

    def block(y_m: tuple[float, float], z_m: tuple[float, float]) -> None:
        size_m = [long_m, np.ptp(y_m) / 2, np.ptp(z_m) / 2]
        hub.add_geom(pos=[x_m, np.mean(y_m), np.mean(z_m)], size=size_m, rgba=_BLUE)

    block((-wide_m, wide_m), (half_z_m, top_m))
    block((-wide_m, wide_m), (bottom_m, -half_z_m))
    lip_m = _FLARE_M / np.sqrt(2)
    for side in (-1, 1):
        block((side * half_y_m, side * wide_m), (bottom_m, top_m))
        # Each lip is a square rod that stands on its edge.
        place_m, size_m = [_FLARE_M, side * (half_y_m + _FLARE_M), 0], [lip_m, lip_m, half_z_m]
        hub.add_geom(pos=place_m, size=size_m, euler=[0, 0, np.pi / 4], rgba=_STEEL)
        place_m, size_m = [_FLARE_M, 0, side * (half_z_m + _FLARE_M)], [lip_m, half_y_m, lip_m]
        hub.add_geom(pos=place_m, size=size_m, euler=[0, np.pi / 4, 0], rgba=_STEEL)
    back_m = [0.005, half_y_m + 0.001, half_z_m + 0.001]
    hub.add_geom(pos=[DEPTH_M + back_m[0], 0, 0], size=back_m, rgba=[0.05, 0.05, 0.05, 1])
