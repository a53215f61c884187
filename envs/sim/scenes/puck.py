"""`push_puck`: push a loose puck onto a mark with a rod. The mark may lie in any direction."""

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import POINTING_DOWN

_ROD_LENGTH_M, _ROD_RADIUS_M = 0.06, 0.006
_PUCK_RADIUS_M, _PUCK_HALF_HEIGHT_M = 0.018, 0.008
_TOLERANCE_M = 0.012  # Between the centres of the puck and the mark.
_DISTANCE_M = (0.045, 0.06)  # The same, at the start.
_CONTACT_M = _PUCK_RADIUS_M + _ROD_RADIUS_M
_PUSHING_Z_M, _PASSING_Z_M = _ROD_LENGTH_M + 0.004, _ROD_LENGTH_M + 0.032  # Of the tool.


class PuckScene(Scene):
    held_width_m = 2 * _ROD_RADIUS_M

    def furnish(self, spec: mujoco.MjSpec) -> None:
        spec.body("tool").add_body(name="rod", gravcomp=1).add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[0, 0, 0, 0, 0, _ROD_LENGTH_M - _ROD_RADIUS_M],
            size=[_ROD_RADIUS_M, 0, 0],
            rgba=[0.2, 0.4, 0.9, 1],
        )
        puck = spec.worldbody.add_body(name="puck", pos=[0.5, 0, _PUCK_HALF_HEIGHT_M])
        puck.add_freejoint(name="puck")
        puck.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            size=[_PUCK_RADIUS_M, _PUCK_HALF_HEIGHT_M, 0],
            mass=0.1,
            friction=[0.4, 0.005, 0.0001],
            priority=1,
            rgba=[0.9, 0.1, 0.1, 1],
        )
        spec.worldbody.add_body(name="mark", mocap=True, pos=[0.5, 0.05, 0]).add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            size=[_PUCK_RADIUS_M + _TOLERANCE_M, 0.0003, 0],
            contype=0,
            conaffinity=0,
            rgba=[0.1, 0.8, 0.2, 1],
        )

    def shuffle(self, rng: np.random.Generator) -> None:
        puck_m = self.scattered(rng, [0.5, 0, 0])[:2]
        bearing_rad = np.pi / 2 + rng.uniform(-np.pi, np.pi)
        away_m = rng.uniform(*_DISTANCE_M) * np.array([np.cos(bearing_rad), np.sin(bearing_rad)])
        self.data.joint("puck").qpos[:] = [*puck_m, _PUCK_HALF_HEIGHT_M, 1, 0, 0, 0]
        self.data.joint("puck").qvel[:] = 0
        self.place(np.array([[*(puck_m + away_m), 0, 1, 0, 0, 0]]))

    def succeeded(self) -> bool:
        return bool(np.linalg.norm(self._place_m("mark") - self._place_m("puck")) < _TOLERANCE_M)

    def next_pose(self) -> Pose:
        """Over the puck to its far side, down, and push. Off the line, it goes round again."""
        puck_m, (*rod_m, height_m) = self._place_m("puck"), self.tool().position_m
        left_m = float(np.linalg.norm(to_mark_m := self._place_m("mark") - puck_m))
        ahead = to_mark_m / max(left_m, 1e-6)
        across = np.array([-ahead[1], ahead[0]])
        along_m, aside_m = np.array([ahead, across]) @ (rod_m - puck_m)
        behind_m = puck_m - (_CONTACT_M + 0.008) * ahead
        is_behind = along_m < -0.7 * _CONTACT_M and abs(aside_m) < 0.012
        is_low = height_m < _PUSHING_Z_M + 0.008
        if is_behind and is_low:
            push_m = (min(left_m, 0.012) - _CONTACT_M) * ahead - 0.5 * aside_m * across
            aim_m = [*(puck_m + push_m), _PUSHING_Z_M]
        elif is_behind and along_m < -_CONTACT_M - 0.002:
            aim_m = [*behind_m, _PUSHING_Z_M]
        elif height_m < _PASSING_Z_M - 0.012 and along_m > -0.5 * _CONTACT_M:
            aim_m = [*rod_m, _PASSING_Z_M]
        else:
            aim_m = [*behind_m, _PUSHING_Z_M if is_low else _PASSING_Z_M]
        return Pose(np.array(aim_m), POINTING_DOWN)

    def _place_m(self, body: str) -> np.ndarray:
        return np.array(self.data.body(body).xpos[:2])
