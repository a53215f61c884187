"""An observation, and an episode of them: the record from which all else is derived."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.core.quantities import Crop

Kind = Literal["demo", "online"]
End = Literal["success", "failure", "timeout", "abort", "fault"]
Source = Literal["policy", "human", "script"]
Judge = Literal["classifier", "simulator", "operator"]

ACTION_SIZE = 6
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
NO_WEIGHTS = -1


@dataclass(frozen=True, eq=False)
class Observation:
    images: dict[str, np.ndarray]
    image_times_s: dict[str, float]
    state: dict[str, np.ndarray]
    tool_pose: Pose  # In the base frame.
    uncropped: dict[str, bytes] = field(default_factory=dict)  # Image files, where they are kept.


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
    tool_poses: np.ndarray  # T+1 rows of xyz and xyzw, in the base frame.
    proposals: np.ndarray  # What the policy chose; NaN where there was no policy.
    actions: np.ndarray  # What was executed.
    sources: np.ndarray  # Who chose it: a `Source` a step.
    weights_versions: np.ndarray
    rewards: np.ndarray
    fault: str | None = None
    fault_is_terminal: bool = False  # The action caused it, as with a force limit.
    simulator_success: bool | None = None  # At the last frame. For reports, never for learning.
    judge: Judge | None = None  # Who called the end, or would have called a success.
    success_probabilities: np.ndarray | None = None  # Of the frame after each step, as judged live.
    crops: dict[str, Crop] = field(default_factory=dict)  # Those behind `images`.
    uncropped: dict[str, np.ndarray] = field(default_factory=dict)  # T+1 image files a camera.

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9a-f]{8,32}", self.id):  # It becomes part of a file name.
            raise ValueError(f"episode id {self.id!r} is not 8 to 32 hexadecimal digits")
        if self.kind not in get_args(Kind) or self.end not in get_args(End):
            raise ValueError(f"unknown kind {self.kind!r} or end {self.end!r}")
        if not set(self.sources) <= set(get_args(Source)):
            raise ValueError(f"unknown sources among {set(self.sources)}")
        per_step = [self.proposals, self.sources, self.weights_versions, self.rewards]
        per_frame = [self.tool_poses, *self.state.values(), *self.image_times_s.values()]
        if self.success_probabilities is not None:
            per_step.append(self.success_probabilities)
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
    def is_terminal(self) -> bool:
        """Whether nothing more could have been earned. Other ends bootstrap."""
        return self.end in ("success", "failure") or self.fault_is_terminal

    def without_images(self) -> "Episode":
        return replace(self, images={}, uncropped={})

    def until(self, frame: int) -> "Episode":
        """As if it had ended at that frame."""
        cut: dict = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                cut[name] = value[: frame + len(value) - self.steps]
            elif isinstance(value, dict) and name != "crops":
                cut[name] = {key: frames[: frame + 1] for key, frames in value.items()}
        return replace(self, **cut)

    def settled_frame(self, within_m: float) -> int:
        """From which frame on the tool stayed this near to where it ended, and at least 1.

        People call a success late. The frames in between must not be labelled as failures.
        """
        distances_m = np.linalg.norm(self.tool_poses[:, :3] - self.tool_poses[-1, :3], axis=1)
        return min(self.steps, int(np.flatnonzero(distances_m >= within_m).max(initial=0)) + 1)

    def observation(self, frame: int) -> Observation:
        return Observation(
            images={name: frames[frame] for name, frames in self.images.items()},
            image_times_s={name: float(times[frame]) for name, times in self.image_times_s.items()},
            state={name: values[frame] for name, values in self.state.items()},
            tool_pose=Pose.from_array(self.tool_poses[frame]),
        )
