"""`pcb_insert`: a four-pin header fixed in the hand, and a circuit board that flexes."""

import itertools
from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.insertion import InsertionScene, random_bearing
from robot_rl.scripting import Move

PIN_WIDTH_M, HOLE_WIDTH_M = 0.0015, 0.002  # Round pins with round tips, in square holes.
PIN_LENGTH_M = 0.006
PINS_Y_M = 0.006 * np.array([-1.5, -0.5, 0.5, 1.5])
PIN_REACH_M = 0.046  # From the tool frame to the pins' tips.
SEATED_WITHIN_M = 0.001
_BOARD_CENTRE_M = np.array([0.5, 0.0, 0.02])  # Of its top.
_BOARD_HALF_M = np.array([0.075, 0.085, 0.004])
_BOARD_STIFFNESS_N_M = 8000
_GREEN, _GOLD, _BLACK = [0.05, 0.42, 0.2, 1], [0.9, 0.75, 0.3, 1], [0.08, 0.08, 0.09, 1]
_PRINTED = {"contype": 0, "conaffinity": 0, "mass": 0}
_CHIPS_M = ((0.02, 0.02, 0.006, 0.008), (-0.022, -0.012, 0.005, 0.01), (0.024, -0.03, 0.008, 0.005))


class PcbScene(InsertionScene):
    _mouth_m = 0.0015
    _press_m, _funnel_slope = 0.003, 3.0
    held_width_m = 0.024
    overview_m = (0.7, -0.2, 0.21)

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, _BOARD_CENTRE_M)[None])

    def tip(self) -> Pose:
        """Returns the pose midway between the pins' tips."""
        return self.tool().moved(np.array([0, 0, PIN_REACH_M, 0, 0, 0]))

    def mouth(self) -> Pose:
        return self.part("board")

    def succeeded(self) -> bool:
        x_m, y_m, depth_m = self.mouth().offset_to(self.tip())[:3]
        in_holes = max(abs(x_m), abs(y_m)) < HOLE_WIDTH_M
        return bool(in_holes and depth_m >= PIN_LENGTH_M - SEATED_WITHIN_M)

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Stands the pins on the board in two places, then stops halfway in."""
        far_m, near_m = random_bearing(rng) * rng.uniform(0.004, 0.02), random_bearing(rng) * 0.0025
        askew_rad = rng.uniform(-1, 1, 3) * [0.03, 0.03, 0.15]
        partway_m = rng.uniform(0.3, 0.6) * PIN_LENGTH_M
        plan = [(1.8, [*far_m, -0.002, *askew_rad]), (0.8, [*far_m, 0.01, *askew_rad])]
        plan += [(1.2, [*near_m, -0.002]), (0.7, [*near_m, 0.01]), (1.2, [0, 0, -0.002])]
        return self._following([*plan, (1.6, [0, 0, partway_m])])

    def furnish(self, spec: mujoco.MjSpec) -> None:
        header = spec.body("tool").add_body(name="header", gravcomp=1)
        foot_m, radius_m = PIN_REACH_M - PIN_LENGTH_M, PIN_WIDTH_M / 2
        header.add_geom(
            pos=[0, 0, foot_m - 0.022],
            size=[0.003, 0.012, 0.022],
            conaffinity=0,
            rgba=[0.92, 0.9, 0.8, 1],
        )
        for y_m in PINS_Y_M:
            header.add_geom(
                type=mujoco.mjtGeom.mjGEOM_CAPSULE,
                fromto=[0, y_m, foot_m, 0, y_m, PIN_REACH_M - radius_m],
                size=[radius_m, 0, 0],
                conaffinity=0,
                rgba=[0.8, 0.8, 0.85, 1],
            )
        holder = spec.worldbody.add_body(mocap=True, pos=_BOARD_CENTRE_M)
        holder.add_geom(pos=[0, 0, -0.0145], size=[0.07, 0.08, 0.0055], rgba=_BLACK, **_PRINTED)
        board = holder.add_body(name="board", gravcomp=1)
        board.add_joint(
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            stiffness=_BOARD_STIFFNESS_N_M,
            damping=30,
            frictionloss=0,
        )
        _add_plate(board)


def _add_plate(board: mujoco.MjsBody) -> None:
    """Adds the board: two slabs, and between them a row of blocks that leaves the holes."""
    half_x_m, half_y_m, half_z_m = _BOARD_HALF_M
    hole_m = HOLE_WIDTH_M / 2
    for side in (-1, 1):
        size_m = [(half_x_m - hole_m) / 2, half_y_m, half_z_m]
        board.add_geom(pos=[side * (hole_m + size_m[0]), 0, -half_z_m], size=size_m, rgba=_GREEN)
    edges_m = [-half_y_m - hole_m, *PINS_Y_M, half_y_m + hole_m]
    for low_m, high_m in itertools.pairwise(edges_m):
        size_m = [2 * hole_m, (high_m - low_m) / 2 - hole_m, half_z_m]
        board.add_geom(pos=[0, (low_m + high_m) / 2, -half_z_m], size=size_m, rgba=_GREEN)
    for y_m in PINS_Y_M:  # Each hole, as the cameras see it: dark, in a gold pad.
        board.add_geom(pos=[0, y_m, 0], size=[0.0022, 0.0022, 1e-4], rgba=_GOLD, **_PRINTED)
        board.add_geom(pos=[0, y_m, 0], size=[hole_m, hole_m, 2e-4], rgba=_BLACK, **_PRINTED)
    for x_m, y_m, *size_m in _CHIPS_M:
        board.add_geom(pos=[x_m, y_m, 0], size=[*size_m, 0.001], rgba=_BLACK, conaffinity=1)
