"""The keys under `task`: what to learn. Their defaults and meaning are in configs/task/."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.core.actions import ARM_NAMES, AXES, ActionLayout, ArmName, Axis, state_key
from robot_rl.core.episode import GRIPPER_FIELDS, STAGES_FIELD, STATE_FIELDS, Direction, Episode
from robot_rl.core.errors import InputError, unknown
from robot_rl.core.geometry import Pose
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t
from robot_rl.settings.schema.reset import ResetSettings, ResetStep, StartSettings
from robot_rl.settings.schema.reward import Condition, PoseThreshold, RewardSettings
from robot_rl.settings.schema.wrench import WrenchLimits

if TYPE_CHECKING:  # Loading a policy needs no rig.
    from robot_rl.settings.schema.rig import CellLimits

SceneName = Literal[
    "peg_insert",
    "peg_insert_cluttered",
    "pcb_insert",
    "cable_route",
    "push_puck",
    "usb_pick_insert",
    "object_relocate",
    "handover",
    "object_flip",
    "cube_lift",
]
SO101_SCENE = "cube_lift"  # The others have an FR3.
# For each arm of a simulated scene, whether its fingers move. Listed here to avoid loading MuJoCo.
SCENE_HANDS: dict[SceneName, tuple[bool, ...]] = {
    "peg_insert": (False,),
    "peg_insert_cluttered": (False,),
    "pcb_insert": (False,),
    "cable_route": (False,),
    "push_puck": (False,),
    "usb_pick_insert": (True,),
    "object_relocate": (True,),
    "handover": (True, True),
    "object_flip": (False,),
    "cube_lift": (True,),
}
_MIN_CROP, _ROUNDING = 0.02, 1e-6


@dataclass(frozen=True)
class LimitSettings:
    low_m: t.Point
    high_m: t.Point
    rotation_rad: tuple[t.Turn, t.Turn, t.Turn]
    leash_m: t.Reach
    leash_rad: t.Turn
    force_n: t.Positive

    def require_within(self, cell: "CellLimits", key: str = "rig.bridge.limits") -> None:
        for name in ("low_m", "high_m", "leash_m", "leash_rad", "force_n"):
            asked, bound = getattr(self, name), getattr(cell, name)
            if not np.all((np.greater_equal if name == "low_m" else np.less_equal)(asked, bound)):
                raise InputError(
                    f"task.limits.{name} is {asked}, beyond the cell's {key}.{name} "
                    f"of {bound}. Narrow the task's limits, or widen the cell's."
                )


@dataclass(frozen=True)
@t.defaults_from("task/peg_insert.yaml", "scene")
class SceneSettings:
    name: SceneName
    spread_m: t.Spread
    spread_rad: Annotated[float, t.Range(0, 0.75)]
    unfamiliar: t.Flag = t.DEFAULT
    slip_m: Annotated[float, t.Range(0, 0.02)] = t.DEFAULT
    custom: Plugin | None = None  # In place of the scene that `name` gives.

    def __post_init__(self) -> None:
        if self.custom and (self.unfamiliar or self.slip_m):
            raise InputError("task.scene.custom takes neither unfamiliar nor slip_m.")
        if self.unfamiliar and self.name != "peg_insert_cluttered":
            raise InputError("task.scene.unfamiliar needs the scene peg_insert_cluttered.")
        if self.slip_m and not self.name.startswith("peg_insert"):
            raise InputError("task.scene.slip_m needs a scene with the peg.")


@dataclass(frozen=True)
@t.defaults_from("entries.yaml", "second_arm")
class SecondArmSettings:
    reset: StartSettings
    limits: LimitSettings
    gripper: t.Flag = t.DEFAULT


@dataclass(frozen=True)
class BackwardSettings:
    position_m: t.Point  # Where it starts. Everything else is as in the forward direction.


class TaskArm(NamedTuple):
    key: str  # Its section of the config.
    reset: StartSettings
    limits: LimitSettings
    gripper: bool

    def require_inside(self, key: str, centre_m: ArrayLike, spread_m: ArrayLike = 0) -> None:
        limits = self.limits
        spreads_m = np.broadcast_to(spread_m, 3)
        for axis, centre, spread, low, high in zip(
            "xyz", np.asarray(centre_m), spreads_m, limits.low_m, limits.high_m, strict=True
        ):
            if centre - spread < low - _ROUNDING or centre + spread > high + _ROUNDING:
                raise InputError(
                    f"{key} at {axis} = {centre:g}{f' ± {spread:g}' if spread else ''} m, outside "
                    f"{self.key}.limits ({low} to {high} m). Move it or widen the limits."
                )

    def require_turn(
        self, key: str, quaternion_xyzw: ArrayLike, yaw_rad: float = 0, slack_rad: float = 0
    ) -> None:
        turn_rad = self.reset.start.offset_to(Pose.from_array(np.r_[0, 0, 0, quaternion_xyzw]))[3:]
        furthest_rad = np.abs(turn_rad) + np.array([0, 0, yaw_rad]) - slack_rad
        if np.any(furthest_rad > self.limits.rotation_rad):
            raise InputError(
                f"{key} is turned further from the start than {self.key}.limits.rotation_rad "
                "allows. Turn it back or widen the limits."
            )


@dataclass(frozen=True)
@t.defaults_from("task/peg_insert.yaml")
class TaskSettings:
    name: t.Text
    control_hz: Annotated[float, t.Range(1, 100)]
    max_steps: t.PositiveCount
    step_m: t.Reach
    step_rad: t.Turn
    cameras: t.Items[t.Text]
    image_size_px: Annotated[int, t.Range(32, 512)]
    reset: ResetSettings
    limits: LimitSettings
    scene: SceneSettings
    crops: t.ByName[t.Crop] = field(default_factory=dict)
    axes: tuple[Axis, ...] = AXES
    wrench: WrenchLimits | None = None  # An action is then a wrench, and not a step.
    gripper: t.Flag = t.DEFAULT
    reward: RewardSettings = field(default_factory=RewardSettings)
    second_arm: SecondArmSettings | None = None
    backward: BackwardSettings | None = None

    def __post_init__(self) -> None:
        if len(set(self.cameras)) != len(self.cameras):
            raise InputError("task.cameras names a camera twice.")
        if not self.axes or len(set(self.axes)) != len(self.axes):
            fault = "names an axis twice" if self.axes else "is empty"
            raise InputError(f"task.axes {fault}. Give some of {', '.join(AXES)}, each once.")
        self._check_starts()
        self._check_script()
        self._check_reward()
        self._check_crops()

    @property
    def period_s(self) -> float:
        return 1 / self.control_hz

    @property
    def action_scale(self) -> tuple[float, ...]:
        """For one arm's six axes, what an action of 1 is: metres and radians, or N and Nm."""
        return tuple(self.wrench.per_axis) if self.wrench else self.step_scale

    @property
    def step_scale(self) -> tuple[float, ...]:
        return (self.step_m,) * 3 + (self.step_rad,) * 3

    @property
    def arms(self) -> list[TaskArm]:
        arms = [TaskArm("task", self.reset, self.limits, self.gripper)]
        if second := self.second_arm:
            arms.append(TaskArm("task.second_arm", second.reset, second.limits, second.gripper))
        return arms

    @property
    def layout(self) -> ActionLayout:
        return ActionLayout(tuple(arm.gripper for arm in self.arms), self.axes)

    @property
    def directions(self) -> tuple[Direction, ...]:
        return ("forward", "backward") if self.backward else ("forward",)

    @property
    def state_sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for index, arm in enumerate(self.arms):
            fields = dict.fromkeys(STATE_FIELDS, 3) | dict.fromkeys(GRIPPER_FIELDS * arm.gripper, 1)
            sizes |= {state_key(index, name): size for name, size in fields.items()}
        return sizes | ({STAGES_FIELD: 1} if self.reward.stages else {})

    def opposite(self, direction: Direction) -> Direction:
        return "backward" if self.backward and direction == "forward" else "forward"

    def direction_after(self, last: Episode | None) -> Direction:
        """The next direction of a reset-free task: reversed after a success, else the same."""
        if last is None:
            return "forward"
        return self.opposite(last.direction) if last.end == "success" else last.direction

    def starts(self, direction: Direction) -> list[StartSettings]:
        first, *others = (arm.reset for arm in self.arms)
        if direction == "backward" and self.backward:
            first = replace(first, position_m=self.backward.position_m)
        return [first, *others]

    def robot_minutes(self, steps: int) -> float:
        return steps / self.control_hz / 60

    def require_readable(self, key: str, part: Condition | PoseThreshold) -> None:
        if isinstance(part, Condition):
            part.check(key)
        arm = self._arm(key, part.arm, isinstance(part, Condition) and part.is_of_gripper)
        if isinstance(part, PoseThreshold):
            nearest_m = np.clip(part.position_m, arm.limits.low_m, arm.limits.high_m)
            if np.any(np.abs(nearest_m - part.position_m) > part.within_m):
                arm.require_inside(f"{key} is", part.position_m)
        elif part.field == "tool_position_m":
            axis = "xyz".index(part.axis or "x")
            low_m, high_m = arm.limits.low_m[axis], arm.limits.high_m[axis]
            if (part.low is not None and part.low > high_m) or (
                part.high is not None and part.high < low_m
            ):
                raise InputError(
                    f"{key} can never hold within {arm.key}.limits ({low_m} to {high_m} m)."
                )

    def _arm(self, key: str, name: ArmName | None, needs_gripper: bool = False) -> TaskArm:
        if name == "second" and self.second_arm is None:
            raise InputError(f"{key} is for the second arm, and there is no task.second_arm.")
        arm = self.arms[ARM_NAMES.index(name or "first")]
        if needs_gripper and not arm.gripper:
            raise InputError(f"{key} needs a gripper, and {arm.key}.gripper is false.")
        return arm

    def _check_starts(self) -> None:
        for arm in self.arms:
            arm.require_inside(f"{arm.key}.reset starts", arm.reset.position_m, arm.reset.spread_m)
        first = self.arms[0]
        if backward := self.backward:
            first.require_inside("task.backward starts", backward.position_m, self.reset.spread_m)
        for index, waypoint in enumerate(self.reset.waypoints or ()):
            first.require_inside(f"task.reset.waypoints[{index}] is", waypoint[:3])
            first.require_turn(f"task.reset.waypoints[{index}]", waypoint[3:])

    def _check_script(self) -> None:
        """Checks each step, and each arm's position wherever the script alone determines it."""
        places: dict[str, tuple[ResetStep, np.ndarray, np.ndarray]] = {}  # With centre and spread.
        for index, step in enumerate(self.reset.script or ()):
            key = f"task.reset.script[{index}]"
            arm = self._arm(key, step.arm, step.do in ("open", "close"))
            if step.if_holding:
                self._arm(f"{key}.if_holding", step.if_holding, needs_gripper=True)
            if step.do == "check" and not self.reward.classifier:
                raise InputError(
                    f"{key} needs the classifier, and task.reward.classifier is false."
                )
            if step.until_n and step.until_n >= arm.limits.force_n:
                raise InputError(f"{key}.until_n must be below {arm.key}.limits.force_n.")
            if step.quaternion_xyzw or step.spread_rad:
                quaternion = step.quaternion_xyzw or arm.reset.quaternion_xyzw
                arm.require_turn(key, quaternion, step.spread_rad or 0)
            known = places.get(arm.key)
            if step.to_m:
                places[arm.key] = step, np.array(step.to_m), np.zeros(3)
            elif step.do in ("move_by", "random_offset") and known:
                last, centre_m, spread_m = places.pop(arm.key)
                if last.if_holding in (None, step.if_holding):
                    shift_m, more_m = step.by_m or 0, step.spread_m or 0
                    places[arm.key] = step, centre_m + shift_m, spread_m + more_m
            elif step.do in ("retract", "guarded_move", "start"):
                places.clear()
            if arm.key in places:
                arm.require_inside(f"{key} ends", *places[arm.key][1:])

    def _check_reward(self) -> None:
        reward = self.reward
        for key, part in reward.all_parts().items():
            self.require_readable(key, part)
        if self.backward and (
            reward.pose or not (reward.classifier or reward.key or reward.custom)
        ):
            raise InputError(
                "task.reward serves both directions of task.backward, so it needs the classifier, "
                "the key or a custom one, and can have no pose."
            )

    def _check_crops(self) -> None:
        for name, (left, top, width, height) in self.crops.items():
            if name not in self.cameras:
                raise unknown("camera under task.crops", name, self.cameras)
            if min(width, height) < _MIN_CROP or max(left + width, top + height) > 1 + _ROUNDING:
                raise InputError(
                    f"task.crops.{name} (left, top, width, height, as fractions of the frame) must "
                    f"lie within the frame, and be at least {_MIN_CROP} wide and high."
                )
