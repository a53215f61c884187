"""`object_relocate`: a cube and two bins. Forward is from the green bin to the blue one."""

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, RELEASED_OPENING, Scene, add_board

CUBE_HALF_M = 0.015
WALL_M = 0.02  # Above the floor.
_FLOOR_M = BOARD_TOP_M + 0.002
_INSIDE_HALF_M = np.array([0.06, 0.11])
_CENTRES_M = {"green": np.array([0.41, 0, _FLOOR_M]), "blue": np.array([0.59, 0, _FLOOR_M])}
_SIDEWAYS_SPREAD = 3  # Times the scene's. Lengthways, the bins would meet.
_COLOURS = {"green": [0.25, 0.6, 0.3], "blue": [0.2, 0.4, 0.8]}


class BinsScene(Scene):
    def shuffle(self, rng: np.random.Generator) -> None:
        """Moves the bins. A cube that lies in one goes along with it, as on a tray."""
        holder = next((name for name in _CENTRES_M if self._is_in(name)), None)
        inside = self._body("cube").relative_to(self._body(holder or "green"))
        fixtures = np.array([self.scattered(rng, centre_m) for centre_m in _CENTRES_M.values()])
        fixtures[:, 1] *= _SIDEWAYS_SPREAD
        self.place(fixtures)
        if holder:
            cube = inside.placed_in(self._body(holder))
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
        """Whether the cube is in the source bin, with room for a finger behind it."""
        return self._is_in(self._names[0]) and abs(self.source().offset_to(self.cube())[1]) < 0.06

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
