"""The simulated scene of this task."""

from pathlib import Path

import mujoco
import numpy as np

import robot_rl

STYLUS_M = 0.05  # From the tool frame to its tip.


class ButtonScene(robot_rl.Scene):
    held_width_m = 0.008  # The fingers are fixed on the stylus. None would let them move.

    def furnish(self, spec: mujoco.MjSpec) -> None:
        stylus = spec.body("tool").add_body(name="stylus", gravcomp=1)
        stylus.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[0, 0, 0, 0, 0, STYLUS_M - 0.004],
            size=[0.004, 0, 0],
            rgba=[0.2, 0.4, 0.9, 1],
        )
        button = mujoco.MjSpec.from_string(Path(__file__).with_name("button.xml").read_text())
        spec.attach(button, prefix="button/", frame=spec.worldbody.add_frame())

    def shuffle(self, rng: np.random.Generator) -> None:
        self.place(self.scattered(rng, [0.5, 0, 0])[None])

    def succeeded(self) -> bool:
        """The exact success test, for `eval` and scripted demonstrations but not for training."""
        return bool(self.data.joint("button/travel").qpos[0] > 0.005)

    def next_pose(self) -> robot_rl.Pose:
        """The scripted operator's next pose: over the button, and lower as the tool lines up."""
        top_m = self.data.body("button/box").xpos + np.array([0, 0, 0.04 + STYLUS_M])
        aside_m = np.linalg.norm((top_m - self.tool().position_m)[:2])
        height_m = min(0.02, 4 * aside_m - 0.025)
        return robot_rl.Pose.from_array([*top_m[:2], top_m[2] + height_m, 1, 0, 0, 0])
