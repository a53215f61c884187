"""`object_relocate`: a cube and two bins. Forward is from the green bin to the blue one."""

from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, RELEASED_OPENING, Scene, add_board
from robot_rl.scripting import (
    Move,
    descend,
    level,
    pick,
    shifted,
    staged,
)

CUBE_HALF_M = 0.015
WALL_M = 0.02  # Above the floor.
_FLOOR_M = BOARD_TOP_M + 0.002
_INSIDE_HALF_M = np.array([0.06, 0.11])
_CENTRES_M = {"green": np.array([0.41, 0, _FLOOR_M]), "blue": np.array([0.59, 0, _FLOOR_M])}
_SIDEWAYS_SPREAD = 3  # Times the scene's. Lengthways, the bins would meet.
_COLOURS = {"green": [0.25, 0.6, 0.3], "blue": [0.2, 0.4, 0.8]}
_CARRY_M = WALL_M + 0.025
_LET_GO_WITHIN_M = 0.012
# The corners of the open fingertips along the tool's axes, with 2 mm to spare.
_FINGERTIPS_M = np.array([[x_m, y_m, 0] for x_m in (-0.011, 0.011) for y_m in (-0.057, 0.057)])
_OFF_CENTRE_M = 0.008  # A grasp this far from the cube's middle still holds it.
_GRASPING, _CARRYING, _DONE = range(3)


class BinsScene(Scene):
    def shuffle(self, rng: np.random.Generator) -> None:
        """Moves the bins. A cube that lies in one goes along with it, as on a tray."""
        holder = next((name for name in _CENTRES_M if self._is_in(name)), None)
        inside = self.pose_of("cube").relative_to(self.pose_of(holder or "green"))
        fixtures = np.array([self.scattered(rng, centre_m) for centre_m in _CENTRES_M.values()])
        fixtures[:, 1] *= _SIDEWAYS_SPREAD
        self.place(fixtures)
        if holder:
            cube = inside.placed_in(self.pose_of(holder))
            self.set_loose(np.r_[cube.position_m, cube.rotation.as_quat(scalar_first=True)])

    def put_back(self, rng: np.random.Generator) -> None:
        middle_m = self.source().position_m + np.array([0, 0, CUBE_HALF_M])
        self.set_loose(self.scattered(rng, middle_m))

    def cube(self) -> Pose:
        return self.part("cube")

    def source(self) -> Pose:
        return self.part(self._names[0])

    def target(self) -> Pose:
        return self.part(self._names[1])

    def succeeded(self) -> bool:
        return self.is_in_target() and self.opening() > RELEASED_OPENING

    def is_in_target(self) -> bool:
        return self._is_in(self._names[1])

    def is_ready_to_start(self) -> bool:
        """Whether the cube is in the source bin, with room for the fingers beside it."""
        shift_m = self._shift_clear_of_walls_m(self._centred_grasp())
        return self._is_in(self._names[0]) and bool(np.linalg.norm(shift_m) <= _OFF_CENTRE_M)

    def is_lost(self) -> bool:
        x_m, y_m, z_m = self.cube().position_m
        return bool(z_m < _FLOOR_M + WALL_M and (abs(x_m - 0.5) > 0.17 or abs(y_m) > 0.13))

    @property
    def _names(self) -> tuple[str, str]:
        return ("green", "blue") if self.direction == "forward" else ("blue", "green")

    def _is_in(self, name: str) -> bool:
        """Whether the cube lies on the floor of this bin."""
        off_m = self.part(name).offset_to(self.cube())[:3]
        return bool(np.all(np.abs(off_m[:2]) < _INSIDE_HALF_M) and -off_m[2] < CUBE_HALF_M + 0.003)

    def furnish(self, spec: mujoco.MjSpec) -> None:
        add_board(spec)
        cube = spec.worldbody.add_body(name="cube", pos=_CENTRES_M["green"] + [0, 0, CUBE_HALF_M])
        cube.add_freejoint()
        cube.add_geom(size=[CUBE_HALF_M] * 3, rgba=[0.9, 0.35, 0.1, 1])
        (x_m, y_m), z_m = _INSIDE_HALF_M + 0.002, WALL_M / 2
        for name, centre_m in _CENTRES_M.items():
            tray = spec.worldbody.add_body(name=name, mocap=True, pos=centre_m)
            floor, wall = [*_COLOURS[name], 1], [*(0.6 * np.array(_COLOURS[name])), 1]
            tray.add_geom(pos=[0, 0, -0.01], size=[x_m, y_m, 0.01], rgba=floor)
            for side in (-1, 1):
                tray.add_geom(pos=[side * x_m, 0, z_m], size=[0.002, y_m, z_m], rgba=wall)
                tray.add_geom(pos=[0, side * y_m, z_m], size=[x_m, 0.002, z_m], rgba=wall)

    def next_move(self) -> Move:
        """Grasp the cube, lift it over the walls, and let go in the other bin."""
        return self._relocate(self.target())

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Visits the other bin with an empty hand, then puts the cube down in the wrong place."""
        spot = shifted(self.target(), *rng.uniform(-0.02, 0.02, 2), -CUBE_HALF_M - 0.005)
        for _ in self.lasting(3.0):
            yield Move((descend(self.tool(), spot, _CARRY_M, 0.02)[0],), (False,))
        if rng.random() < 0.3:
            between = level((self.source().position_m + self.target().position_m) / 2, 0)
            wrong = shifted(between, 0, 0, -WALL_M)
        else:
            wrong = shifted(self.source(), *rng.uniform(-0.025, 0.025, 2))
        yield from self.until_stage(_CARRYING)
        while (move := self._relocate(wrong)).each_closed[0]:
            yield move
        yield from (Move((None,), (False,)) for _ in self.lasting(1.2))

    def _relocate(self, floor: Pose) -> Move:
        hand, tool = self.grippers[0], self.tool()
        drop = shifted(level(floor.position_m, 0), 0, 0, -CUBE_HALF_M - 0.004)
        if hand.is_holding:
            aim, to_go_m = descend(tool, drop, _CARRY_M, 0.02)
            is_there = tool.distance_to(drop)[0] < _LET_GO_WITHIN_M
            return staged((aim,), (not is_there,), _CARRYING, to_go_m)
        if self.is_in_target():
            # Back to the cube, where the cameras see it as they did in the demonstrations.
            aim, _ = descend(tool, shifted(self._grasp(), 0, 0, -0.005), _CARRY_M, 0.02)
            return staged((aim,), (False,), _DONE, 0)
        towards, closed, to_go_m = pick(tool, hand, self._grasp())
        return staged((towards,), (closed,), _GRASPING, to_go_m)

    def _grasp(self) -> Pose:
        """Beside a wall it is off centre, since a finger would land on the wall."""
        centred = self._centred_grasp()
        shift_m = self._shift_clear_of_walls_m(centred).clip(-_OFF_CENTRE_M, _OFF_CENTRE_M)
        return Pose(centred.position_m + shift_m * self._is_in(self._names[0]), centred.rotation)

    def _shift_clear_of_walls_m(self, grasp: Pose) -> np.ndarray:
        """The shortest that brings the open fingers inside the source bin."""
        in_bin = grasp.relative_to(self.source())
        tips_m = (in_bin.position_m + in_bin.rotation.apply(_FINGERTIPS_M))[:, :2]
        over_m = tips_m - tips_m.clip(-_INSIDE_HALF_M, _INSIDE_HALF_M)
        return self.source().rotation.apply(
            [*-over_m.min(axis=0).clip(max=0) - over_m.max(axis=0).clip(min=0), 0]
        )

    def _centred_grasp(self) -> Pose:
        """Returns the grasp pose across whichever pair of faces needs the least turn."""
        cube = self.cube()
        edges = cube.rotation.as_matrix().T
        x, y, _ = edges[np.abs(edges[:, 0]).argmax()]
        return level(cube.position_m, float(np.arctan(y / x)))
