"""`cube_lift`: an SO-101 picks a cube off the table."""

from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import Move, descend, level, pick, shifted, staged

# The five joints and the jaw. The tool points down, at x = 0.2 and z = 0.06 m.
HOME_RAD = np.array([0, -0.2065, 0.3437, 1.4336, 0.0487, 0.77])
MOTORS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"
CUBE_HALF_M, LIFTED_M = 0.0125, 0.03
_CENTRE_M = np.array([0.21, 0, CUBE_HALF_M])
_JAW_CLEARANCE_M = 0.008  # The tool's frame is on the fixed jaw, which comes down beside the cube.
_GRASPING, _LIFTING = range(2)


class CubeLiftScene(Scene):
    overview_m = (0.5, -0.3, 0.28)
    steering_gain = 0.35

    def robot_spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_string(Path(__file__).with_name("so101.xml").read_text("utf-8"))

    def rest_arms(self) -> None:
        self.is_loose[: self.model.joint("gripper").qposadr[0] + 1] = False
        self.data.qpos[~self.is_loose], self.data.qvel[:] = 0, 0
        for name, angle_rad in zip(MOTORS, HOME_RAD, strict=True):
            self.data.joint(name).qpos = angle_rad

    def furnish(self, spec: mujoco.MjSpec) -> None:
        cube = spec.worldbody.add_body(name="cube", pos=_CENTRE_M)
        cube.add_freejoint()
        cube.add_geom(size=[CUBE_HALF_M] * 3, rgba=[0.85, 0.15, 0.15, 1])
        self.add_camera(spec, "front", at_m=[0.33, -0.2, 0.17], looks_at_m=[0.2, 0, 0.03])

    def shuffle(self, rng: np.random.Generator) -> None:
        self.set_loose(self.scattered(rng, _CENTRE_M))

    def succeeded(self) -> bool:
        cube = self.part("cube")
        is_in_hand = self.tool().distance_to(cube)[0] < 3 * CUBE_HALF_M
        return bool(is_in_hand and cube.position_m[2] > CUBE_HALF_M + LIFTED_M)

    def is_lost(self) -> bool:
        return bool(np.abs(self.part("cube").position_m - _CENTRE_M)[:2].max() > 0.07)

    def next_move(self) -> Move:
        tool, hand = self.tool(), self.grippers[0]
        if hand.is_holding:
            above = level(np.r_[tool.position_m[:2], CUBE_HALF_M + LIFTED_M + 0.025], np.pi)
            return staged((above,), (True,), _LIFTING, tool.distance_to(above)[0])
        towards, closed, to_go_m = pick(tool, hand, self._grasp())
        return staged((towards,), (closed,), _GRASPING, to_go_m)

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Closes above or beside the cube, and lifts nothing."""
        aside_m = rng.choice([-0.03, 0.03]) if rng.random() < 0.5 else 0
        spot = shifted(self._grasp(), 0, aside_m, 0 if aside_m else -0.025)
        for _ in self.lasting(2.5):
            yield Move((descend(self.tool(), spot, 0.04, 0.01)[0],), (False,))
        yield from (Move((None,), (True,)) for _ in self.lasting(0.8))
        yield from (Move((shifted(spot, 0, 0, -0.05),), (True,)) for _ in self.lasting(1.5))

    def _grasp(self) -> Pose:
        return shifted(level(self.part("cube").position_m, np.pi), CUBE_HALF_M + _JAW_CLEARANCE_M)
