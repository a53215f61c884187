"""What record, train and eval need of a rig, wherever its arm is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from robot_rl.core.protocols import Arm, Camera, Clock, Reward, Scene
from robot_rl.core.task_settings import TaskSettings
from robot_rl.envs.robot_env import RobotEnv

if TYPE_CHECKING:  # A real rig loads no MuJoCo.
    from robot_rl.envs.peg_scene import PegScene


@dataclass(frozen=True)
class Rig:
    task: TaskSettings
    arm: Arm
    cameras: Mapping[str, Camera]
    clock: Clock
    scene: Scene | None = None
    truth: "PegScene | None" = None  # For scripted operators, labels, judging and video.

    def env(self, reward: Reward) -> RobotEnv:
        return RobotEnv(self.task, self.arm, self.cameras, self.clock, reward, self.scene)
