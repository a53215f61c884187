"""The simulated rig: arms, cameras, clock and scene, all in this process."""

import functools

import numpy as np

from robot_rl.controllers.wrench_limiter import WrenchLimiter
from robot_rl.core.episode import Direction, Observation
from robot_rl.core.errors import unknown
from robot_rl.core.protocols import Camera, Reward
from robot_rl.core.rate import RateLimiter
from robot_rl.envs.rig import Rig
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.envs.sim.arm import HOME_RAD, SimArm
from robot_rl.envs.sim.cameras import Canvas, LateCamera, SimCamera, with_pixel_noise
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.envs.sim.suite import make_scene
from robot_rl.settings.plugins import true_or_false
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings


class SimRig:
    def __init__(
        self,
        task: TaskSettings,
        rig: RigSettings,
        realtime: bool = False,
        keeps_uncropped: bool = False,
    ) -> None:
        self._task = task
        self._rate_limiter = RateLimiter(task.period_s) if realtime else None
        self.scene = scene = make_scene(task.scene)
        model, data, canvas = scene.model, scene.data, Canvas(scene.model)
        self.arm = SimArm(model, data, rig)
        self.arms = [self.arm]
        if task.second_arm:
            self.arms.append(SimArm(model, data, rig, beside=self.arm))
        if task.wrench:
            for arm, own in zip(self.arms, task.arms, strict=True):
                workspace = own.limits, own.reset.start.rotation, task.layout.is_free
                arm.limiter = WrenchLimiter(task.wrench, rig, *workspace, task.period_s)
        self.cameras: dict[str, Camera] = {}
        for name in task.cameras:
            if name not in (names := [model.camera(index).name for index in range(model.ncam)]):
                raise unknown("camera in task.cameras", name, names)
            size_px, crop = task.image_size_px, task.crops.get(name)
            camera = SimCamera(model, data, canvas, name, size_px, crop, keeps_uncropped)
            if scene.flaws:
                camera.degrade = functools.partial(with_pixel_noise, scene=scene)
            self.cameras[name] = LateCamera(camera, task.period_s) if scene.flaws else camera
        if scene.flaws:
            wrench_noise = np.repeat(scene.flaws.wrench_noise, 3)
            self.arm.wrench_error = lambda: scene.noise.normal(scene.wrench_bias, wrench_noise)
        self.rig = Rig(task, self.arms, self.cameras, self, self, scene, rig.home_every_episodes)

    def env(self, reward: Reward, render_mode: str | None = None) -> RobotEnv:
        return self.rig.env(reward, render_mode=render_mode)

    def wait_for_cycle(self) -> None:
        if self._rate_limiter:
            self._rate_limiter.wait_for_cycle()

    def wait_for_sensors(self) -> None:
        self.advance(self._task.period_s)
        self.scene.slip()
        if self._rate_limiter:
            self._rate_limiter.wait_for_sensors()

    def advance(self, duration_s: float) -> None:
        self.arm.advance(duration_s)

    def restart(self) -> None:
        self.arm.restart()

    def shuffle(self, rng: np.random.Generator) -> None:
        self.scene.shuffle(rng)

    def set_direction(self, direction: Direction) -> None:
        self.scene.direction = direction

    def is_ready_to_start(self) -> bool:
        return self.scene.is_ready_to_start()

    def reset_by_hand(self, rng: np.random.Generator, free_arms: bool = False) -> None:
        if free_arms:
            self.free_arms()
        self.scene.put_back(rng)

    def free_arms(self) -> None:
        for arm in self.arms:
            if arm.hand:
                arm.hand.restart()
            arm.rest_at(HOME_RAD)


class SimulatorJudge:
    """The simulator's exact success test as a `Reward`, for evaluation and labels, not training."""

    def __init__(self, scene: Scene, hold_frames: int = 1) -> None:
        self._scene, self._hold_frames = scene, hold_frames
        self.labels: list[bool] = []  # One for each frame of the current episode.

    def begin_episode(self) -> None:
        self.labels = [self._truth()]

    def succeeded(self, observation: Observation) -> bool:
        self.labels.append(self._truth())
        return sum(self.labels[-self._hold_frames :]) == self._hold_frames

    def shows_success(self, observation: Observation) -> bool:
        return self._truth()

    def _truth(self) -> bool:
        return true_or_false(self._scene.succeeded(), "task.scene.custom")
