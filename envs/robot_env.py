"""The Gymnasium environment of a robot task. It is the same for a real rig and the simulator."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from robot_rl.controllers.safety import SafeArm, SafeArms
from robot_rl.core.actions import CLOSE, MOTION_SIZE, OPEN, STAY, state_key
from robot_rl.core.episode import GRIPPER_FIELDS, STAGES_FIELD, Direction, End, Episode, Observation
from robot_rl.core.errors import Interrupted, RobotRlError, unknown
from robot_rl.core.frozen_frames import MayFreeze, StaleFrame
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Arm, ArmState, Camera, Clock, Fault, Reward
from robot_rl.envs.reset import ResetScript, Surroundings
from robot_rl.settings.schema.task import TaskSettings

GymObservation = dict[str, Any]
_STATE_BOUND = 1e4  # Beyond any arm in SI units; Gymnasium wants a finite one.
_MAX_STRETCH = 6  # Times task.max_steps, in a teleoperated episode.
_GRIP_THRESHOLD = 0.5


class RobotEnv(gymnasium.Env[GymObservation, np.ndarray]):
    """A robot task. For each arm, a value in [-1, 1] for each of `task.axes` moves the target from
    the measured pose, or with `task.wrench` pushes the tool. One more closes its gripper below -0.5
    and opens it above 0.5.

    The reward is 1 on success, which ends the episode, plus any stage rewards. `info["end"]` says
    how it ended. A step whose readings cannot be trusted raises `Interrupted`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        task: TaskSettings,
        rig_arms: Sequence[Arm],
        cameras: Mapping[str, Camera],
        clock: Clock,
        reward: Reward,
        around: Surroundings,
        render_mode: str | None = None,
    ) -> None:
        self.task, self.layout = task, task.layout
        self.name, self.period_s, self.action_size = task.name, task.period_s, task.layout.size
        self.render_mode, self._is_free = render_mode, task.layout.is_free
        self.metadata = {**self.metadata, "render_fps": task.control_hz}
        pairs = zip(rig_arms, task.arms, strict=True)
        self.arms = SafeArms([SafeArm(a, own.limits, own.reset.start.rotation) for a, own in pairs])
        self._cameras = {name: cameras[name] for name in task.cameras}
        self._may_freeze = {
            name: camera for name, camera in self._cameras.items() if isinstance(camera, MayFreeze)
        }
        self._clock, self._reward, self._scene = clock, reward, around.scene
        around = replace(
            around,
            shows_success=lambda: reward.shows_success(self.peek()),
            recover_cameras=self._recover_cameras,
        )
        self._reset_script = ResetScript(task, rig_arms, self.arms, clock, around)
        self.direction: Direction = "forward"  # Of the episode under way, or the last one.
        self._steps: int | None = None  # None between episodes.
        self._starts: list[Pose] | None = None
        self._end: End | None = None
        self._is_cycle_due, self._max_steps, self._stages_paid = False, task.max_steps, 0
        image = spaces.Box(0, 255, (task.image_size_px, task.image_size_px, 3), np.uint8)
        fields: dict[str, spaces.Space] = {
            name: spaces.Box(-_STATE_BOUND, _STATE_BOUND, (size,), np.float32)
            for name, size in task.state_sizes.items()
        }
        self.observation_space = spaces.Dict(
            images=spaces.Dict(dict.fromkeys(task.cameras, image)),
            state=spaces.Dict(fields),
            tool_poses=spaces.Box(-_STATE_BOUND, _STATE_BOUND, (len(task.arms), 7), np.float64),
        )
        self.action_space = spaces.Box(-1, 1, (self.layout.size,), np.float32)

    @property
    def reset_helped(self) -> bool:
        return self._reset_script.helped

    @property
    def fault(self) -> Fault | None:
        return self.arms.fault

    def hold(self) -> None:
        self.arms.hold()

    def finish(self, episode: Episode) -> Episode:
        """Adds the task's own fields to a finished episode, and the reward for a success."""
        return replace(
            episode,
            crops=dict(self.task.crops),
            axes=self.task.axes,
            direction=self.direction,
            stage_rewards=episode.rewards if self.task.reward.stages else None,
            reset_helped=self.reset_helped,
        ).ended(episode.end)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GymObservation, dict[str, Any]]:
        """Resets. A reset-free task reverses after a success, or takes `options["direction"]`."""
        super().reset(seed=seed)
        self._steps, directions = None, self.task.directions
        usual = self.task.opposite(self.direction) if self._end == "success" else self.direction
        direction = (options or {}).get("direction", usual if seed is None else "forward")
        if direction not in directions:
            raise unknown("direction", str(direction), directions)
        self.direction, self._end = direction, None
        if self._scene:
            self._scene.set_direction(direction)
            if seed is not None:
                self._scene.restart()
        is_new = seed is not None or self._starts is None
        self._reset_script.run(direction, self.np_random, self._begin_episode, is_new)
        return self._as_gym(), {}

    def step(self, action: np.ndarray) -> tuple[GymObservation, float, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first.")
        if np.shape(action) != (self.layout.size,) or not np.isfinite(action).all():
            self.arms.hold()
            raise RobotRlError(
                f"an action must be {self.layout.size} finite numbers, not {action}."
            )
        action = np.clip(action, -1, 1)
        scaled = self.layout.on_all_axes(action).reshape(-1, MOTION_SIZE) * self.task.action_scale
        self.wait_for_cycle()
        self._is_cycle_due = False
        if self.task.wrench:
            self.arms.exert(scaled)
        else:
            self.arms.move_by(self._offsets(scaled))
        self.commanded_at_s = time.monotonic()
        self.executed = self.layout.joined(action[self.layout.motion_columns], self._grip(action))
        try:
            self._clock.wait_for_sensors()
            self._observe(self.observation.tool_poses)
        except Interrupted:
            self._steps = None
            self.arms.hold()
            raise
        self._steps += 1
        self.dense_reward = 0.0 if self.arms.fault else self._stage_rewards()
        succeeded = self._reward.succeeded(self.observation)
        end: End | None = None
        if self.arms.fault:
            end = "fault"
        elif succeeded:
            end = "success"
        elif self._steps >= self._max_steps:
            end = "timeout"
        if end:
            self._steps, self._end = None, end
            self.arms.hold()
        reward = float(end == "success") + self.dense_reward
        info = {"end": end, "is_success": end == "success"}
        return self._as_gym(), reward, end in ("success", "fault"), end == "timeout", info

    def wait_for_cycle(self) -> None:
        """Waits for the next control cycle ahead of `step`, so that input can be read last."""
        if not self._is_cycle_due:
            self._clock.wait_for_cycle()
            self._is_cycle_due = True

    def allow_another_step(self) -> None:
        """Extends this episode's time limit by one step, up to a maximum."""
        self._max_steps = min(self._max_steps + 1, _MAX_STRETCH * self.task.max_steps)

    def look_again(self) -> None:
        """Renews the first observation, after the arm has stood at the start for a while."""
        self._observe()

    def render(self) -> Any:
        """Returns the latest frames, side by side."""
        return np.hstack(list(self.observation.images.values())) if self.render_mode else None

    def peek(self) -> Observation:
        """Reads the sensors without moving, once the cameras deliver."""
        self._recover_cameras()
        return self._read_sensors()

    def stale_frames(self) -> list[StaleFrame]:
        """Finds cameras that froze just before the last reading. It blocks: hold the arm first."""
        found = []
        for camera in self._may_freeze.values():
            try:
                camera.confirm()
            except StaleFrame as error:
                found.append(error)
        return found

    def _offsets(self, steps: np.ndarray) -> np.ndarray:
        """Each arm's step. A zero step would let the other axes drift, so they are pulled back."""
        origins = map(SafeArm.origin, self.arms, self.observation.tool_poses)
        each = zip(origins, steps, self._anchors, strict=True)
        return np.array([pose.constrained(step, to, self._is_free) for pose, step, to in each])

    def _grip(self, action: np.ndarray) -> np.ndarray:
        """Sends and returns the gripper commands. One that is moving or in place gets none."""
        grips, state = [], self.observation.state
        wanted = action[self.layout.gripper_columns]
        for arm, value in zip(self.layout.gripper_arms, wanted, strict=True):
            _, closed, moving = (state[state_key(arm, name)][0] for name in GRIPPER_FIELDS)
            change = OPEN if closed else CLOSE
            grips.append(change if change * value > _GRIP_THRESHOLD and not moving else STAY)
            if grips[-1]:
                self.arms[arm].grip(change == CLOSE)
        return np.array(grips)

    def _stage_rewards(self) -> float:
        """Returns the reward of newly reached stages. Stages count in order, and only once."""
        reward = 0.0
        for stage in (self.task.reward.stages or ())[self._stages_paid :]:
            if not stage.holds(self.observation):
                break
            reward, self._stages_paid = reward + stage.pay, self._stages_paid + 1
            self.observation.state[STAGES_FIELD][:] = self._stages_paid
        return reward

    def _recover_cameras(self) -> None:
        for camera in self._cameras.values():
            camera.recover()

    def _read_sensors(self) -> Observation:
        arms = self.arms.read()
        poses = tuple(arm.pose for arm in arms)
        frames = {
            name: self._may_freeze[name].read_at(poses) if name in self._may_freeze else each.read()
            for name, each in self._cameras.items()
        }
        state = {STAGES_FIELD: np.array([self._stages_paid])}
        for index, arm in enumerate(arms):
            fields = _state_fields(arm, self._starts[index] if self._starts else arm.pose)
            state |= {state_key(index, name): values for name, values in fields.items()}
        if any(arms[index].gripper is None for index in self.layout.gripper_arms):
            fault = self.arms.fault
            raise Interrupted(fault.reason if fault else "the gripper does not report its state")
        if not all(np.isfinite(values).all() for values in state.values()):
            raise Interrupted("the arm reports numbers that are not finite")
        return Observation(
            images={name: frame.pixels for name, frame in frames.items()},
            image_times_s={name: frame.time_s for name, frame in frames.items()},
            state={name: state[name].astype(np.float32) for name in self.task.state_sizes},
            tool_poses=poses,
            uncropped={name: frame.uncropped for name, frame in frames.items() if frame.uncropped},
            direction=self.direction,
        )

    def _begin_episode(self) -> None:
        self._starts, self._stages_paid = [arm.pose for arm in self.arms.read()], 0
        pairs = zip(self._starts, self.task.arms, strict=True)
        self._anchors = [Pose(start.position_m, arm.reset.start.rotation) for start, arm in pairs]
        self._reward.begin_episode()
        self._observe()
        self._steps, self._is_cycle_due = 0, False
        self._max_steps = self.task.max_steps

    def _observe(self, tool_poses_before: tuple[Pose, ...] = ()) -> None:
        """Reads the sensors into `observation`."""
        observation, fault = self._read_sensors(), self.arms.fault
        if fault and not fault.terminal:
            raise Interrupted(fault.reason)
        self.observation = replace(observation, tool_poses_before=tool_poses_before)

    def _as_gym(self) -> GymObservation:
        seen = self.observation
        poses = np.array([pose.as_array() for pose in seen.tool_poses])
        return {"images": dict(seen.images), "state": dict(seen.state), "tool_poses": poses}


def _state_fields(arm: ArmState, start: Pose) -> dict[str, np.ndarray]:
    offset = start.offset_to(arm.pose)
    gripper = vars(arm.gripper) if arm.gripper else {}
    return {
        "position_m": offset[:3],
        "rotation_rad": offset[3:],
        "velocity_m_s": arm.twist.linear_m_s,
        "angular_velocity_rad_s": arm.twist.angular_rad_s,
        "force_n": arm.wrench.force_n,
        "torque_nm": arm.wrench.torque_nm,
    } | {f"gripper_{name}": np.array([value]) for name, value in gripper.items()}
