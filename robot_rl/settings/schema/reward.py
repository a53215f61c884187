"""The keys under `task.reward`: success criteria on the arms' state, and stage rewards."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from robot_rl.core.actions import ARM_NAMES, ArmName, state_key
from robot_rl.core.episode import Judge, Observation
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t

_Field = Literal[
    "tool_position_m",
    "position_m",
    "rotation_rad",
    "force_n",
    "torque_nm",
    "gripper_opening",
    "gripper_closed",
    "gripper_moving",
]


@dataclass(frozen=True)
@t.defaults_from("entries.yaml", "condition")
class Condition:
    """Bounds on one number of an arm's state."""

    field: _Field
    axis: Literal["x", "y", "z"] | None = None
    low: t.Number | None = None
    high: t.Number | None = None
    arm: ArmName = t.DEFAULT

    @property
    def is_of_gripper(self) -> bool:
        return self.field.startswith("gripper")

    def check(self, key: str) -> None:
        if self.low is None and self.high is None:
            raise InputError(f"{key} needs low, high or both.")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError(f"{key}.low is above its high, so it could never hold.")
        if self.is_of_gripper and not all(
            0 <= (bound or 0) <= 1 for bound in (self.low, self.high)
        ):
            raise InputError(f"{key}: {self.field} runs from 0 to 1, and so must its bounds.")
        if (self.axis is None) != self.is_of_gripper:
            needs = "takes no axis" if self.axis else "needs an axis: x, y or z"
            raise InputError(f"{key}: {self.field} {needs}.")

    def holds(self, observation: Observation) -> bool:
        arm = ARM_NAMES.index(self.arm)
        if self.field == "tool_position_m":
            values = observation.tool_poses[arm].position_m
        else:
            values = observation.state[state_key(arm, self.field)]
        value = values["xyz".index(self.axis or "x")]
        too_low = self.low is not None and value < self.low
        too_high = self.high is not None and value > self.high
        return not (too_low or too_high)


@dataclass(frozen=True)
@t.defaults_from("entries.yaml", "pose")
class PoseThreshold:
    position_m: t.Point
    within_m: tuple[t.Reach, t.Reach, t.Reach]  # Along the base's axes.
    quaternion_xyzw: t.Quaternion | None = None  # None allows any orientation.
    within_rad: t.Turn = t.DEFAULT
    arm: ArmName = t.DEFAULT

    def holds(self, observation: Observation) -> bool:
        tool = observation.tool_poses[ARM_NAMES.index(self.arm)]
        if np.any(np.abs(tool.position_m - self.position_m) > self.within_m):
            return False
        if self.quaternion_xyzw is None:
            return True
        goal = Pose.from_array(self.position_m + self.quaternion_xyzw)
        return tool.distance_to(goal)[1] <= self.within_rad


@dataclass(frozen=True)
class Criterion:
    """A pose threshold and conditions, all of which must hold."""

    pose: PoseThreshold | None = None
    conditions: t.Items[Condition] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.pose or self.conditions)

    def parts(self, key: str) -> dict[str, PoseThreshold | Condition]:
        """The pose and each condition, by config key."""
        conditions = {f"{key}.conditions[{i}]": c for i, c in enumerate(self.conditions or ())}
        return {**({f"{key}.pose": self.pose} if self.pose else {}), **conditions}

    def holds(self, observation: Observation) -> bool:
        return all(part.holds(observation) for part in self.parts("").values())


@dataclass(frozen=True)
@t.defaults_from("entries.yaml", "stage")
class Stage(Criterion):
    pay: Annotated[float, t.Range(0, 1, low_allowed=False)] = t.DEFAULT


@dataclass(frozen=True)
@t.defaults_from("task/peg_insert.yaml", "reward")
class RewardSettings(Criterion):
    classifier: t.Flag = t.DEFAULT
    key: t.Flag = t.DEFAULT
    stages: t.Items[Stage] | None = None
    custom: Plugin | None = None

    def __post_init__(self) -> None:
        if self.is_empty and not (self.classifier or self.key or self.custom):
            raise InputError(
                "task.reward needs at least one of classifier, key, pose, conditions, custom."
            )
        for index, stage in enumerate(self.stages or ()):
            if stage.is_empty:
                raise InputError(f"task.reward.stages[{index}] needs a pose, conditions or both.")

    @property
    def judge(self) -> Judge:
        """The success source that this reward's labels are stored under."""
        return "classifier" if self.classifier else "custom" if self.custom else "pose"

    def all_parts(self) -> dict[str, PoseThreshold | Condition]:
        found = self.parts("task.reward")
        for index, stage in enumerate(self.stages or ()):
            found |= stage.parts(f"task.reward.stages[{index}]")
        return found
