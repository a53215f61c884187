"""An observation, and an episode of them: the record from which all else is derived."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from robot_rl.core.geometry import Pose

Kind = Literal["demo", "online"]
End = Literal["success", "failure", "timeout", "abort", "fault"]
Source = Literal["policy", "human", "script"]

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

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9a-f]{8,32}", self.id):  # It becomes part of a file name.
            raise ValueError(f"episode id {self.id!r} is not 8 to 32 hexadecimal digits")
        if self.kind not in get_args(Kind) or self.end not in get_args(End):
            raise ValueError(f"unknown kind {self.kind!r} or end {self.end!r}")
        if not set(self.sources) <= set(get_args(Source)):
            raise ValueError(f"unknown sources among {set(self.sources)}")
        per_step = [self.proposals, self.sources, self.weights_versions, self.rewards]
        per_frame = [self.tool_poses, *self.state.values(), *self.image_times_s.values()]
        if (
            self.steps == 0
            or any(len(array) != self.steps for array in per_step)
            or any(len(array) != self.steps + 1 for array in [*per_frame, *self.images.values()])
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

    def observation(self, frame: int) -> Observation:
        return Observation(
            images={name: frames[frame] for name, frames in self.images.items()},
            image_times_s={name: float(times[frame]) for name, times in self.image_times_s.items()},
            state={name: values[frame] for name, values in self.state.items()},
            tool_pose=Pose.from_array(self.tool_poses[frame]),
        )
