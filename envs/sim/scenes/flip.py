"""`object_flip`: toss a tile in a pan. Forward turns its yellow face down and its red one up."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import POINTING_DOWN, Move, shifted

_TILE_HALF_M = np.array([0.02, 0.02, 0.004])
# From the tool. The pan is about as high as the wrist, so that a turn of the wrist throws upwards.
_PAN_M = np.array([0.32, 0, -0.15])
_FLOOR_RADIUS_M, _HALF_WALL_M = 0.07, 0.005
# The tile slides on this rim long before it could tip, so only a toss flips it.
_RIM_M, _RIM_SLOPE_RAD, _RIM_PIECES = 0.07, 0.7, 12
_IRON = {"rgba": [0.25, 0.27, 0.3, 1], "friction": [0.2, 0.005, 0.0001], "priority": 1}
_PEDESTAL_M = 0.25  # Under the arm, so that the pan clears the table in the whole workspace.
_ONLY_SEEN = {"mass": 0, "contype": 0, "conaffinity": 0}

_LEVEL = Pose(np.array([0.43, 0, 0.3]), POINTING_DOWN)
_DIPPED, _CATCHING = shifted(_LEVEL, -0.07, 0, 0.02, 0, -0.42), shifted(_LEVEL, 0, 0, 0, 0, -0.15)
_THROW, _PULL_AWAY = np.array([6, 0, -17, 0, 8, 0]), np.array([6, 0, 8, 0, -7.5, 0])
_THROW_FROM_RAD, _RELEASE_RAD, _SWINGING_RAD_S, _AT_FAR_RIM_M = -0.33, 0.0, 2.0, 0.035


class FlipScene(Scene):
    held_width_m = 0.02
    overview_m = (0.6, -0.9, 1.0)
    overview_axes = (1.0, 0.0, 0.0, 0.0, 0.6, 1.0)

    def furnish(self, spec: mujoco.MjSpec) -> None:
        spec.geom("table").pos[2] -= _PEDESTAL_M
        half_m = [0.1, 0.1, _PEDESTAL_M / 2]
        spec.worldbody.add_geom(pos=[0, 0, -half_m[2]], size=half_m, **_ONLY_SEEN)

        tool = spec.body("tool")
        pan = tool.add_body(name="pan", pos=_PAN_M, quat=[0, 1, 0, 0], gravcomp=1)
        floor_m = [_FLOOR_RADIUS_M, _FLOOR_RADIUS_M, _HALF_WALL_M]
        pan.add_geom(pos=[0, 0, -_HALF_WALL_M], size=floor_m, mass=0.1, **_IRON)
        for bearing_rad in np.linspace(0, 2 * np.pi, _RIM_PIECES, endpoint=False):
            turn = Rotation.from_euler("ZY", [bearing_rad, -_RIM_SLOPE_RAD])
            foot_m = _FLOOR_RADIUS_M * np.array([np.cos(bearing_rad), np.sin(bearing_rad), 0])
            pan.add_geom(
                pos=foot_m + turn.apply([_RIM_M / 2, 0, -_HALF_WALL_M]),
                quat=turn.as_quat(scalar_first=True),
                size=[_RIM_M / 2, 0.034, _HALF_WALL_M],
                mass=0.008,
                **_IRON,
            )
        camera = spec.camera("wrist_front")  # On a bracket above the pan.
        camera.pos, camera.fovy = [0.24, 0, -0.27], 70
        camera.alt.xyaxes = [0, 1, 0, 0.94, 0, -0.34]
        handle_m, bracket_m = [0, 0, 0, 0.24, 0, -0.14], [0.03, 0, -0.1, 0.22, 0, -0.39]
        for ends_m in (handle_m, bracket_m):
            rod = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "size": [0.008, 0, 0]}
            # On the hand, since MuJoCo 3.3 refuses a body whose geoms have no mass at all.
            in_hand_m = np.tile(tool.pos, 2) + ends_m
            spec.body("hand").add_geom(fromto=in_hand_m, rgba=_IRON["rgba"], **rod, **_ONLY_SEEN)

        tile = spec.worldbody.add_body(name="tile", pos=[0.5 + _PAN_M[0], 0, 0.155 - _PAN_M[2]])
        tile.add_freejoint()
        tile.add_geom(size=_TILE_HALF_M, mass=0.02, rgba=[0, 0, 0, 0])
        for side, rgba in ((1, [0.95, 0.8, 0.1, 1]), (-1, [0.85, 0.15, 0.1, 1])):
            half_m = _TILE_HALF_M * [1, 1, 0.5]
            tile.add_geom(pos=[0, 0, side * half_m[2]], size=half_m, rgba=rgba, **_ONLY_SEEN)

    def shuffle(self, rng: np.random.Generator) -> None:
        """There is no fixture, and the tile stays where it landed."""

    def put_back(self, rng: np.random.Generator) -> None:
        place = self.scattered(rng, [0, 0, _TILE_HALF_M[2] + 0.001])
        turn = Rotation.from_quat(place[3:], scalar_first=True)
        turn = turn if self.direction == "forward" else turn * POINTING_DOWN
        tile = Pose(place[:3], turn).placed_in(self.pose_of("pan"))
        self.set_loose(np.r_[tile.position_m, tile.rotation.as_quat(scalar_first=True)])

    def tile(self) -> Pose:
        """In the pan's frame, whose z is up."""
        return self.pose_of("tile").relative_to(self.pose_of("pan"))

    def succeeded(self) -> bool:
        return self._lies_in_pan() and self._flipped() > 0

    def is_ready_to_start(self) -> bool:
        return self._lies_in_pan() and self._flipped() < 0

    def is_lost(self) -> bool:
        return bool(self.pose_of("tile").position_m[2] < 0.03 - _PEDESTAL_M)

    def next_move(self) -> Move:
        """Dip the pan until the tile lies at its far rim. Throw, pull the pan away, and catch."""
        tilt_rad, to_go_m = _LEVEL.offset_to(self.tool())[4], -0.005 * self._flipped()
        if self.twist()[4] > _SWINGING_RAD_S:
            wrench = _THROW if tilt_rad < _RELEASE_RAD else _PULL_AWAY
            return Move(None, to_go_m=to_go_m, wrench=wrench)
        if not self.is_ready_to_start():
            return Move(_CATCHING, to_go_m=to_go_m)
        if tilt_rad < _THROW_FROM_RAD and self.tile().position_m[0] > _AT_FAR_RIM_M:
            return Move(None, to_go_m=to_go_m, wrench=_THROW)
        return Move(_DIPPED, to_go_m=to_go_m)

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Tosses too weakly, and then rests where a success would."""
        strength = rng.uniform(0.3, 0.5)
        for _ in self.lasting(3.0):
            move = self.next_move()
            yield move._replace(wrench=strength * np.array(move.wrench))
        yield from (Move(_CATCHING) for _ in self.lasting(1.0))

    def _flipped(self) -> float:
        """From -1, with the wanted face down, to 1."""
        yellow_up = float(self.tile().rotation.apply([0, 0, 1])[2])
        return -yellow_up if self.direction == "forward" else yellow_up

    def _lies_in_pan(self) -> bool:
        """On the floor, or leaning on the rim."""
        x_m, y_m, z_m = self.tile().position_m
        up_rim_m = max(0, np.hypot(x_m, y_m) - _FLOOR_RADIUS_M + _TILE_HALF_M[0])
        is_down = 0 < z_m < 0.012 + 0.6 * up_rim_m
        return bool(is_down and up_rim_m < 0.04 and abs(self._flipped()) > 0.7)
