"""`peg_insert`: a square peg fixed in the hand, and a socket on a table."""

from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.insertion import InsertionScene, random_bearing
from robot_rl.scripting import Move

PEG_WIDTH_M = 0.020
PEG_REACH_M = 0.050  # From the tool frame to the peg's tip.
HOLE_WIDTH_M = 0.021  # No chamfer.
HOLE_DEPTH_M = 0.030
SOCKET_HEIGHT_M = 0.035
SEATED_WITHIN_M = 0.003  # Of the hole's floor.
SOCKET_CENTRE_M = np.array([0.5, 0.0, 0.0])
_SLIP_FROM_M, _SLIP_AT_M = 0.025, 0.02  # Heights of the tip over the socket.


class PegScene(InsertionScene):
    held_width_m = PEG_WIDTH_M
    socket_width_m = 0.060
    _slip_m: np.ndarray | None = None  # Yet to come in this episode.

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, SOCKET_CENTRE_M)[None])
        self._allow_a_slip(rng)

    def slip(self) -> bool:
        if self._slip_m is None:
            return False
        height_m = -self.mouth().offset_to(self.tip())[2]
        self._is_coming_down |= height_m > _SLIP_FROM_M  # Before that, it is still being reset.
        if not self._is_coming_down or height_m > _SLIP_AT_M:
            return False
        fixtures = self.fixtures()
        fixtures[0, :2], self._slip_m = fixtures[0, :2] + self._slip_m, None
        self.place(fixtures)
        return True

    def tip(self) -> Pose:
        return self.tool().moved(np.array([0, 0, PEG_REACH_M, 0, 0, 0]))

    def mouth(self) -> Pose:
        """The pose of the tip as it enters the hole: z points into the socket."""
        return self.part("socket").moved(np.array([0, 0, -SOCKET_HEIGHT_M, 0, 0, 0]))

    def succeeded(self) -> bool:
        x_m, y_m, depth_m = self.mouth().offset_to(self.tip())[:3]
        in_hole = max(abs(x_m), abs(y_m)) < HOLE_WIDTH_M / 2
        return bool(in_hole and depth_m >= HOLE_DEPTH_M - SEATED_WITHIN_M)

    def _allow_a_slip(self, rng: np.random.Generator) -> None:
        if self._settings.slip_m:
            way = rng.normal(size=2)
            self._slip_m = self._settings.slip_m * way / np.linalg.norm(way)
            self._is_coming_down = False

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Rests on the rim, then goes down beside the socket, or stops halfway in."""
        outwards = random_bearing(rng)
        rim_m = outwards * rng.uniform(0.002, 0.012)
        beside_m = outwards / np.abs(outwards).max() * (self.socket_width_m / 2 + 0.015)
        askew_rad = rng.uniform(-1, 1, 3) * [0.05, 0.05, 0.15]
        plan = [(1.2, [*rim_m, -0.003, *askew_rad]), (0.8, [*rim_m, 0.01, *askew_rad])]
        if rng.random() < 0.5:
            plan += [(1.0, [*beside_m, -0.008]), (1.3, [*beside_m, 0.04])]
        else:
            partway_m = rng.uniform(0.4, 0.75) * HOLE_DEPTH_M
            plan += [(0.4, [*rim_m, -0.004]), (1.2, [0, 0, 0.001]), (2.0, [0, 0, partway_m])]
        return self._following(plan)

    def furnish(self, spec: mujoco.MjSpec) -> None:
        half_width_m, half_length_m = PEG_WIDTH_M / 2, 0.035
        peg = spec.body("tool").add_body(name="peg", gravcomp=1)
        peg.add_geom(
            name="peg",
            pos=[0, 0, PEG_REACH_M - half_length_m],
            size=[half_width_m, half_width_m, half_length_m],
            conaffinity=0,
            rgba=[0.9, 0.45, 0.1, 1],
        )
        socket = spec.worldbody.add_body(name="socket", mocap=True, pos=SOCKET_CENTRE_M)
        outer_m, inner_m, height_m = self.socket_width_m / 2, HOLE_WIDTH_M / 2, SOCKET_HEIGHT_M / 2
        centre_m, wall_m = (outer_m + inner_m) / 2, (outer_m - inner_m) / 2
        blue = [0.15, 0.35, 0.8, 1]
        # The walls overlap at the corners, which leaves no seam for the peg to catch on.
        for side in (-centre_m, centre_m):
            socket.add_geom(pos=[side, 0, height_m], size=[wall_m, outer_m, height_m], rgba=blue)
            socket.add_geom(pos=[0, side, height_m], size=[outer_m, wall_m, height_m], rgba=blue)
        floor_m = (SOCKET_HEIGHT_M - HOLE_DEPTH_M) / 2
        socket.add_geom(pos=[0, 0, floor_m], size=[centre_m, centre_m, floor_m], rgba=blue)
