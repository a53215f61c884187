"""The one robot environment. It cannot tell a real rig from the twin."""

import time
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from robot_rl.controllers.safety import SafeArm
from robot_rl.core.episode import ACTION_SIZE, STATE_FIELDS, End, Observation
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Arm, Camera, Clock, Reward, Scene
from robot_rl.core.task_settings import TaskSettings
from robot_rl.envs.reset import ResetScript

GymObservation = dict[str, dict[str, np.ndarray]]
_STATE_BOUND = 1e4  # Beyond any arm in SI units; Gymnasium wants a finite one.
_RESET_TRIES = 5
_RESET_COLLISIONS = 2  # After that, something is in the way.
_MOST_STRETCH = 6  # Times task.max_steps, in an episode that a person drives.


class RobotEnv(gymnasium.Env[GymObservation, np.ndarray]):
    """An action in [-1, 1]^6 moves the target from the measured pose, along the tool's axes.

    The reward is 1 on success, which ends the episode. `info["end"]` says how it ended.
    A step whose readings cannot be trusted gives no observation: it raises `Interrupted`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        task: TaskSettings,
        arm: Arm,
        cameras: Mapping[str, Camera],
        clock: Clock,
        reward: Reward,
        scene: Scene | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.task = task
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": task.control_hz}
        self._reset_script = ResetScript(task.reset, task.period_s, clock)
        self.arm = SafeArm(arm, task.limits, task.reset.start.rotation)
        self._rig_arm = arm
        self._cameras = {name: cameras[name] for name in task.cameras}
        self._clock, self._reward, self._scene = clock, reward, scene
        self._steps: int | None = None  # None between episodes.
        self._start: Pose | None = None
        self._on_beat, self._max_steps = False, task.max_steps
        image = spaces.Box(0, 255, (task.image_size_px, task.image_size_px, 3), np.uint8)
        field = spaces.Box(-_STATE_BOUND, _STATE_BOUND, (3,), np.float32)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            images=spaces.Dict(dict.fromkeys(task.cameras, image)),
            state=spaces.Dict(dict.fromkeys(STATE_FIELDS, field)),
        )
        self.action_space = spaces.Box(-1, 1, (ACTION_SIZE,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GymObservation, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = None
        if self._scene and seed is not None:
            self._scene.restart()
        failures = collisions = 0
        while True:
            try:
                return self._begin_episode(), {}
            except Interrupted:
                failures += 1
                collisions += bool(self.arm.fault and self.arm.fault.terminal)
                if failures == _RESET_TRIES or collisions == _RESET_COLLISIONS:
                    raise

    def step(self, action: np.ndarray) -> tuple[GymObservation, float, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first.")
        if np.shape(action) != (ACTION_SIZE,) or not np.isfinite(action).all():
            self.arm.hold()
            raise RobotRlError(f"an action must be {ACTION_SIZE} finite numbers, not {action}.")
        offset = np.clip(action, -1, 1) * np.array(self.task.action_scale)
        self.await_beat()
        self._on_beat = False
        self.arm.move_by(offset)
        self.commanded_at_s = time.monotonic()
        try:
            self._clock.tick()
            observation = self._observe()
        except Interrupted:
            self._steps = None
            self.arm.hold()
            raise
        self._steps += 1
        succeeded = self._reward.succeeded(self.observation)
        end: End | None = None
        if self.arm.fault:
            end = "fault"
        elif succeeded:
            end = "success"
        elif self._steps >= self._max_steps:
            end = "timeout"
        if end:
            self._steps = None
            self.arm.hold()
        terminated, truncated = end in ("success", "fault"), end == "timeout"
        return observation, float(end == "success"), terminated, truncated, {"end": end}

    def await_beat(self) -> None:
        """Does the next `step`'s waiting now, so that an input can be read at the last moment."""
        if not self._on_beat:
            self._clock.beat()
            self._on_beat = True

    def allow_another_step(self) -> None:
        """Puts off the time limit, up to a point."""
        self._max_steps = min(self._max_steps + 1, _MOST_STRETCH * self.task.max_steps)

    def look_again(self) -> None:
        """Renews the first observation, after the arm has stood at the start for a while."""
        self._observe()

    def render(self) -> Any:
        """The latest frames, side by side."""
        return np.hstack(list(self.observation.images.values())) if self.render_mode else None

    def peek(self) -> Observation:
        """Reads the sensors without moving, once the cameras deliver."""
        for camera in self._cameras.values():
            camera.recover()
        return self._read_sensors()

    def _read_sensors(self) -> Observation:
        arm = self.arm.read()
        frames = {name: camera.read() for name, camera in self._cameras.items()}
        offset = (self._start or arm.pose).offset_to(arm.pose)
        state = {
            "position_m": offset[:3],
            "rotation_rad": offset[3:],
            "velocity_m_s": arm.twist.linear_m_s,
            "angular_velocity_rad_s": arm.twist.angular_rad_s,
            "force_n": arm.wrench.force_n,
            "torque_nm": arm.wrench.torque_nm,
        }
        return Observation(
            images={name: frame.pixels for name, frame in frames.items()},
            image_times_s={name: frame.time_s for name, frame in frames.items()},
            state={name: values.astype(np.float32) for name, values in state.items()},
            tool_pose=arm.pose,
            uncropped={name: frame.uncropped for name, frame in frames.items() if frame.uncropped},
        )

    def _begin_episode(self) -> GymObservation:
        for camera in self._cameras.values():
            camera.recover()
        self._rig_arm.recover()
        self._rig_arm.use_gains("reset")
        self._reset_script.retract(self.arm)
        if self._scene:
            self._scene.shuffle(self.np_random)
        self._reset_script.move_to_start(self.arm, self.np_random)
        self._rig_arm.use_gains("task")
        self._start = self.arm.read().pose
        self._reward.begin_episode()
        observation = self._observe()
        self._steps, self._on_beat = 0, False
        self._max_steps = self.task.max_steps
        return observation

    def _observe(self) -> GymObservation:
        """Also keeps the reading in `observation`, with its times and the absolute pose."""
        observation, fault = self._read_sensors(), self.arm.fault
        if fault and not fault.terminal:
            raise Interrupted(fault.reason)
        self.observation = observation
        return {"images": dict(self.observation.images), "state": dict(self.observation.state)}
