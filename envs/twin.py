"""The simulated rig: arm, cameras, clock and scene, all in this process."""

import numpy as np

from robot_rl.controllers.twin_arm import TwinArm
from robot_rl.core.episode import Observation
from robot_rl.core.metronome import Metronome
from robot_rl.core.protocols import Reward
from robot_rl.core.rig_settings import RigSettings
from robot_rl.core.task_settings import TaskSettings
from robot_rl.envs.peg_scene import PegScene
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.envs.twin_cameras import Canvas, TwinCamera


class Twin:
    def __init__(
        self,
        task: TaskSettings,
        rig: RigSettings,
        realtime: bool = False,
        keeps_uncropped: bool = False,
    ) -> None:
        self._task = task
        self._metronome = Metronome(task.period_s) if realtime else None
        self.scene = PegScene(task.scene)
        self.arm = TwinArm(self.scene.model, self.scene.data, rig)
        model, data, canvas = self.scene.model, self.scene.data, Canvas(self.scene.model)
        self.cameras = {
            name: TwinCamera(
                model, data, canvas, name, task.image_size_px, task.crops.get(name), keeps_uncropped
            )
            for name in task.cameras
        }

    def env(self, reward: Reward, render_mode: str | None = None) -> RobotEnv:
        return RobotEnv(self._task, self.arm, self.cameras, self, reward, self, render_mode)

    def beat(self) -> None:
        if self._metronome:
            self._metronome.beat()

    def tick(self) -> None:
        self.arm.advance(self._task.period_s)
        if self._metronome:
            self._metronome.tick()

    def restart(self) -> None:
        self.arm.restart()

    def shuffle(self, rng: np.random.Generator) -> None:
        self.scene.shuffle(rng)


class SimulatorJudge:
    """The simulator's truth as a `Reward`. It judges and labels; it never rewards training."""

    def __init__(self, scene: PegScene, hold_frames: int = 1) -> None:
        self._scene, self._hold_frames = scene, hold_frames
        self.labels: list[bool] = []  # One for each frame of the current episode.

    def begin_episode(self) -> None:
        self.labels = [self._scene.succeeded()]

    def succeeded(self, observation: Observation) -> bool:
        self.labels.append(self._scene.succeeded())
        return sum(self.labels[-self._hold_frames :]) == self._hold_frames
