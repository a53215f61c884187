"""An observation, and an episode of them: the record from which all else is derived."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from robot_rl.core.actions import AXES, Axis
from robot_rl.core.geometry import Pose

Crop = tuple[float, float, float, float]  # Left, top, width and height, as fractions of the frame.
Kind = Literal["demo", "online"]
End = Literal["success", "failure", "timeout", "abort", "fault"]
Source = Literal["policy", "human", "script"]
Judge = Literal["classifier", "simulator", "operator", "pose", "custom"]
Direction = Literal["forward", "backward"]

# Three numbers each. The first two are relative to the pose at which the episode began;
# the rest are along the tool's axes.
STATE_FIELDS = (
    "position_m",
    "rotation_rad",
    "velocity_m_s",
    "angular_velocity_rad_s",
    "force_n",
    "torque_nm",
)
# One number each: the gap as a fraction of the widest, whether it was last told to close, and
# whether it is still on its way.
GRIPPER_FIELDS = ("gripper_opening", "gripper_closed", "gripper_moving")
STAGES_FIELD = "stages_paid"
NO_WEIGHTS = -1
RECENT_EPISODES = 20  # The window of every rolling rate.


@dataclass(frozen=True, eq=False)
class Observation:
    images: dict[str, np.ndarray]
    image_times_s: dict[str, float]
    state: dict[str, np.ndarray]
    tool_poses: tuple[Pose, ...]  # Each in its own arm's base frame.
    uncropped: dict[str, bytes] = field(default_factory=dict)  # Image files, where they are kept.
    direction: Direction = "forward"
    tool_poses_before: tuple[Pose, ...] = ()  # A step ago. Empty at the start of an episode.

    @property
    def tool_pose(self) -> Pose:
        """The first arm's pose."""
        return self.tool_poses[0]


@dataclass(frozen=True)
class Origin:
    """Where an imported episode came from, and what to know in order to use it."""

    format: str
    source: str
    last_frame_missing: bool = False  # The frame before is repeated in its place.
    has_frame_bug: bool | None = False  # SERL's, up to October 2025. None: it cannot be told.
    # Only for the classifier, and its label holds for the frames before or after each step.
    labelled: Literal["before", "after"] | None = None
    names: dict[str, list[str]] = field(default_factory=dict)  # Of the numbers in each field.


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps, and the T+1 observations around them: step t leads from t to t+1."""

    id: str
    kind: Kind
    task: str
    period_s: float
    end: End
    images: dict[str, np.ndarray]  # T+1 frames a camera; empty if loaded without them.
    image_times_s: dict[str, np.ndarray]
    state: dict[str, np.ndarray]
    tool_poses: np.ndarray  # T+1 rows of xyz and xyzw for each arm, in its base frame, if known.
    proposals: np.ndarray  # What the policy chose; NaN where there was no policy.
    actions: np.ndarray  # What was executed.
    sources: np.ndarray  # Who chose it: a `Source` a step.
    weights_versions: np.ndarray
    rewards: np.ndarray
    fault: str | None = None
    fault_is_terminal: bool = False  # The action caused it, as with a force limit.
    simulator_success: bool | None = None  # At the last frame. For reports, never for learning.
    judge: Judge | None = None  # What decided the end, or would have decided a success.
    success_probabilities: np.ndarray | None = None  # Of the frame after each step, as judged live.
    crops: dict[str, Crop] = field(default_factory=dict)  # The crops that made `images`.
    uncropped: dict[str, np.ndarray] = field(default_factory=dict)  # T+1 image files a camera.
    direction: Direction = "forward"
    stage_rewards: np.ndarray | None = None  # The part of `rewards` that came from stages.
    reset_helped: bool = False  # Somebody had to put the scene right before it.
    actor: str | None = None  # The name of the actor that ran it.
    classifier_sha256: str | None = None  # Of the classifier that judged it live.
    origin: Origin | None = None
    axes: tuple[Axis, ...] = AXES  # Of a robot's actions.
    base_actions: np.ndarray | None = None  # A frozen base policy's; NaN where it was late.

    def __post_init__(self) -> None:
        if not is_episode_id(self.id):
            raise ValueError(f"episode id {self.id!r} is not 8 to 32 hexadecimal digits")
        if self.kind not in get_args(Kind) or self.end not in get_args(End):
            raise ValueError(f"unknown kind {self.kind!r} or end {self.end!r}")
        if self.direction not in get_args(Direction):
            raise ValueError(f"unknown direction {self.direction!r}")
        if not set(self.axes) <= set(AXES):
            raise ValueError(f"unknown axes among {self.axes}")
        if not set(self.sources) <= set(get_args(Source)):
            raise ValueError(f"unknown sources among {set(self.sources)}")
        per_step = [self.proposals, self.sources, self.weights_versions, self.rewards]
        per_frame = [self.tool_poses, *self.state.values(), *self.image_times_s.values()]
        optional = self.success_probabilities, self.stage_rewards, self.base_actions
        per_step += [array for array in optional if array is not None]
        pictures = [*self.images.values(), *self.uncropped.values()]
        if (
            self.steps == 0
            or any(len(array) != self.steps for array in per_step)
            or any(len(array) != self.steps + 1 for array in [*per_frame, *pictures])
        ):
            raise ValueError("an episode needs T > 0 steps and T+1 observations")
        if not all(np.isfinite(array).all() for array in [self.actions, self.rewards, *per_frame]):
            raise ValueError("the episode holds numbers that are not finite")

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def by_operator(self) -> np.ndarray:
        """For each step, whether an operator drove, be it a person or a scripted one."""
        return self.sources != "policy"

    @property
    def human_steps(self) -> int:
        return int(self.by_operator.sum())

    @property
    def is_imported(self) -> bool:
        return self.origin is not None

    @property
    def is_terminal(self) -> bool:
        """Whether nothing more could have been earned. Other ends bootstrap."""
        return self.end in ("success", "failure") or self.fault_is_terminal

    @property
    def forces_n(self) -> np.ndarray:
        """For each frame, the largest force on any arm."""
        return np.broadcast_to(largest_force_n(self.state), self.steps + 1)

    def ended(self, end: End, reward_frame: int | None = None) -> "Episode":
        """With this end. A success rewards the step into `reward_frame`, by default the last."""
        frame = (reward_frame or self.steps) if end == "success" else None
        rewards = (np.arange(1, self.steps + 1) == frame).astype(np.float32)
        if self.stage_rewards is not None:
            rewards += self.stage_rewards
        return replace(self, end=end, rewards=rewards)

    def without_images(self) -> "Episode":
        return replace(self, images={}, uncropped={})

    def until(self, frame: int) -> "Episode":
        """The episode as if it had ended at that frame."""
        return self._rows(slice(frame + 1), slice(frame))

    def at(self, frames: np.ndarray) -> "Episode":
        """Only those frames, each with the step that followed it."""
        return self._rows(frames, np.minimum(frames[:-1], self.steps - 1))

    def _rows(self, frames: slice | np.ndarray, steps: slice | np.ndarray) -> "Episode":
        cut: dict = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                cut[name] = value[steps if len(value) == self.steps else frames]
            elif isinstance(value, dict) and name != "crops":
                cut[name] = {key: rows[frames] for key, rows in value.items()}
        return replace(self, **cut)

    def settled_frame(self, within_m: float) -> int:
        """The first frame, and at least 1, from which every arm stayed this near its last pose.

        People label a success late. The frames in between must not be labelled as failures.
        """
        positions_m = self.tool_poses.reshape(self.steps + 1, -1, 7)[..., :3]
        unsettled = np.linalg.norm(positions_m - positions_m[-1], axis=2).max(axis=1) >= within_m
        for name, values in self.state.items():
            if name.endswith("gripper_moving"):
                unsettled |= values[:, 0] > 0
        return min(self.steps, int(np.flatnonzero(unsettled).max(initial=0)) + 1)

    def observation(self, frame: int) -> Observation:
        def poses(row: int) -> tuple[Pose, ...]:
            return tuple(map(Pose.from_array, self.tool_poses[row].reshape(-1, 7)))

        return Observation(
            images={name: frames[frame] for name, frames in self.images.items()},
            image_times_s={name: float(times[frame]) for name, times in self.image_times_s.items()},
            state={name: values[frame] for name, values in self.state.items()},
            tool_poses=poses(frame),
            direction=self.direction,
            tool_poses_before=poses(frame - 1) if frame else (),
        )


def is_episode_id(text: object) -> bool:
    """Whether the text is safe as an id, which becomes part of a file name."""
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{8,32}", text))


def is_actor_name(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[\w.-]{1,64}", text))


def largest_force_n(state: dict[str, np.ndarray]) -> np.ndarray:
    forces_n = [values for name, values in state.items() if name.endswith("force_n")]
    return np.linalg.norm(forces_n, axis=-1).max(axis=0) if forces_n else np.zeros(())
