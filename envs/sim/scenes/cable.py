"""`cable_route`: a limp cable, whose connector is fixed in the hand, and a sprung clip."""

from collections.abc import Iterator

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import BOARD_TOP_M, Scene, add_board, aim_cameras_at_fingers
from robot_rl.scripting import (
    METRES_PER_RAD,
    Move,
    shifted,
)

CABLE_RADIUS_M = 0.003
LIPS_ABOVE_SEAT_M = 0.007
_LINKS, _LINK_M, _CONNECTOR_M = 12, 0.02, 0.008
_BENDING_NM_RAD = 0.02  # A flexural rigidity of 4e-4 N m²: it droops under its own weight.
_SEAT_M = np.array([0.47, 0.0, BOARD_TOP_M + 0.021])  # Where the cable's axis ends up.
_SLOT_M, _LIP_GAP_M, _LIP_RADIUS_M = 0.007, 0.0046, 0.002
_JAW_STIFFNESS_N_M = 200
_BLUE = [0.15, 0.35, 0.8, 1]
_AHEAD_M = 0.023  # Of the clip. Further off, the cable bends rather than snap in.
_PITCH_RAD = 0.2  # So that the cable leaves the hand downwards, and does not arch over the clip.
_ON_LIPS_M, _PRESS_M = LIPS_ABOVE_SEAT_M + 0.006, 0.004


class CableScene(Scene):
    held_width_m = 0.012
    overview_m = (0.36, -0.24, 0.14)
    overview_axes = (1.0, -0.35, 0.0, 0.1, 0.28, 1.0)

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, _SEAT_M)[None])

    def seat(self) -> Pose:
        """Returns the cable's goal pose in the clip: x runs along the slot, and z down."""
        return self.part("clip")

    def crossing_m(self) -> np.ndarray | None:
        """The y and z, in the seat's frame, at which the cable passes the middle of the clip."""
        seat, first = self.seat(), self.model.body("link0_of_cable").id
        joints_m = self.data.xpos[first : first + _LINKS]
        x_m, y_m, z_m = seat.rotation.apply(joints_m - seat.position_m, inverse=True).T
        after = int(np.argmax(x_m < 0))
        if after == 0:
            return None
        span = [after, after - 1]
        return np.array([np.interp(0, x_m[span], values[span]) for values in (y_m, z_m)])

    def succeeded(self) -> bool:
        """Whether the cable has snapped past the clip's lips."""
        crossing_m = self.crossing_m()
        return crossing_m is not None and bool(np.all(np.abs(crossing_m) < [_SLOT_M / 2, 0.0045]))

    def furnish(self, spec: mujoco.MjSpec) -> None:
        aim_cameras_at_fingers(spec)
        add_board(spec)
        _add_cable(spec.body("tool"))
        clip = spec.worldbody.add_body(name="clip", mocap=True, pos=_SEAT_M)
        clip.add_geom(pos=[0, 0, -0.012], size=[0.008, 0.012, 0.009], rgba=_BLUE)
        for side in (-1, 1):
            _add_jaw(clip, side)

    def next_move(self) -> Move:
        """Lay the cable over the clip, just behind the connector, and press it in."""
        off = shifted(self.seat(), _AHEAD_M).offset_to(self.tool())
        off[4] -= _PITCH_RAD
        crossing_m = self.crossing_m()
        y_m, z_m = off[1:3] if crossing_m is None else crossing_m
        mismatch_m = abs(y_m) + abs(off[0]) / 3 + METRES_PER_RAD * np.linalg.norm(off[3:])
        if z_m > -LIPS_ABOVE_SEAT_M and abs(y_m) > 0.004:  # Beside the clip.
            aim = [off[0], off[1], -0.03]
        else:
            funnel_m = _PRESS_M - 5 * max(0, mismatch_m - 0.001)
            aim = [0, off[1] - y_m, max(funnel_m, -_ON_LIPS_M - 0.006 - mismatch_m / 4)]
        return self._to(*aim)._replace(to_go_m=abs(y_m) + abs(off[0]) + abs(off[2] - _PRESS_M))

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Rests the cable on the lips, then lays it down beside the clip."""
        x_m, y_m = rng.uniform(-0.004, 0.03), rng.choice([-1, 1]) * rng.uniform(0.008, 0.018)
        plan = [(1.8, [0, 0, -0.025]), (1.2, [0, 0, -_ON_LIPS_M - rng.uniform(0, 0.003)])]
        plan += [(1.0, [x_m, y_m, -0.028]), (1.5, [x_m, y_m, _PRESS_M]), (0.8, [x_m, 0, _PRESS_M])]
        return (self._to(*aim) for span_s, aim in plan for _ in self.lasting(span_s))

    def _to(self, x_m: float, y_m: float, z_m: float) -> Move:
        return Move((shifted(self.seat(), _AHEAD_M + x_m, y_m, z_m, 0, _PITCH_RAD),))


def _add_cable(tool: mujoco.MjsBody) -> None:
    link = tool.add_body(gravcomp=1)
    link.add_geom(size=[_CONNECTOR_M, 0.006, 0.005], conaffinity=0, rgba=[0.1, 0.1, 0.1, 1])
    for index in range(_LINKS):
        back_m = _LINK_M if index else _CONNECTOR_M
        link = link.add_body(name=f"link{index}_of_cable", pos=[-back_m, 0, 0])
        for axis in ([0, 1, 0], [0, 0, 1]):
            link.add_joint(
                axis=axis, stiffness=_BENDING_NM_RAD, damping=0.002, armature=2e-5, frictionloss=0
            )
        link.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[0, 0, 0, -_LINK_M, 0, 0],
            size=[CABLE_RADIUS_M, 0, 0],
            density=3000,
            conaffinity=0,
            rgba=[0.9, 0.3, 0.1, 1],
        )


def _add_jaw(clip: mujoco.MjsBody, side: int) -> None:
    jaw = clip.add_body()
    jaw.add_joint(
        type=mujoco.mjtJoint.mjJNT_SLIDE,
        axis=[0, side, 0],
        range=[0, 0.002],
        stiffness=_JAW_STIFFNESS_N_M,
        damping=2,
        armature=0.02,
        frictionloss=0,
    )
    wall_m, lip_m = side * (_SLOT_M / 2 + 0.0013), side * (_LIP_GAP_M / 2 + _LIP_RADIUS_M)
    jaw.add_geom(pos=[0, wall_m, 0.0022], size=[0.005, 0.0013, 0.0048], rgba=_BLUE)
    jaw.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        fromto=[-0.003, lip_m, LIPS_ABOVE_SEAT_M, 0.003, lip_m, LIPS_ABOVE_SEAT_M],
        size=[_LIP_RADIUS_M, 0, 0],
        rgba=_BLUE,
    )
