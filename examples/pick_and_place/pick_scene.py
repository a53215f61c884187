"""Pick up a block, and put it on a plate."""

import mujoco
import numpy as np

import robot_rl
from robot_rl.scripting import descend, level, pick, shifted

HALF_M, TOP_M = 0.015, 0.03  # Of the block, and of the board that it lies on.


class PickScene(robot_rl.Scene):
    def furnish(self, spec: mujoco.MjSpec) -> None:
        world = spec.worldbody
        world.add_geom(pos=[0.5, 0, TOP_M / 2], size=[0.25, 0.25, TOP_M / 2], rgba=[0.8] * 3 + [1])
        block = world.add_body(name="block", pos=[0.45, 0, TOP_M + HALF_M])
        block.add_freejoint()
        block.add_geom(size=[HALF_M] * 3, rgba=[0.9, 0.2, 0.1, 1])
        world.add_body(name="plate", mocap=True).add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=[0.035, 0.002, 0], rgba=[0.1, 0.4, 0.9, 1]
        )
        self.add_camera(spec, "side", at_m=[0.5, -0.3, 0.2], looks_at_m=[0.5, 0, 0.06])

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, [0.55, 0, TOP_M])[None])
        self.set_loose(self.scattered(rng, [0.45, 0, TOP_M + HALF_M]))

    def succeeded(self) -> bool:
        return self._is_on_plate() and self.opening() > 0.6

    def next_move(self) -> robot_rl.Move:
        tool, gripper = self.tool(), self.grippers[0]
        if gripper.is_holding:
            above_plate = shifted(level(self.part("plate").position_m, 0), 0, 0, -HALF_M - 0.005)
            aim, to_go_m = descend(tool, above_plate, hover_m=0.03, play_m=0.02)
            return robot_rl.Move(aim, closed=to_go_m > 0.008, stage=1)
        if self._is_on_plate():
            return robot_rl.Move(None, closed=False, stage=2)
        aim, closed, _ = pick(tool, gripper, level(self.part("block").position_m, 0))
        return robot_rl.Move(aim, closed)

    def _is_on_plate(self) -> bool:
        x_m, y_m, z_m = self.part("block").position_m - self.part("plate").position_m
        return bool(np.hypot(x_m, y_m) < 0.025 and z_m < HALF_M + 0.004)
