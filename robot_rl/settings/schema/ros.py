"""The keys under `rig.ros`: what a robot is called on ROS 2. See configs/rig/fr3.yaml."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from robot_rl.core.errors import InputError
from robot_rl.settings.schema.types import (
    Angle,
    Point,
    Positive,
    PositiveCount,
    Range,
    Reach,
    Seconds,
    require_box,
)
from robot_rl.settings.trees import as_tree

CRISP_MAX_STIFFNESS_NM_RAD = 100.0  # The most that its cap can be set to.
_ROS_NAME = r"(?a)/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
_NAMES = ("name", "namespace", "manager", "_topic", "_server", "_broadcaster")  # How such keys end.


@dataclass(frozen=True)
class StateSettings:
    pose_topic: str
    wrench_topic: str
    wrench_axes: Literal["tool", "base"]
    wrench_is: Literal["exerted", "felt"]
    min_rate_hz: Positive


@dataclass(frozen=True)
class ControllerSettings:
    name: str
    manager: str
    target_topic: str
    pose_topic: str
    pose_broadcaster: str | None
    tool_parameter: str
    gains: dict[str, tuple[str, ...]]
    fixed: dict[str, bool | float]

    @property
    def is_crisp(self) -> bool:
        return "task.k_rot_x" in self.gains.get("stiffness_nm_rad", ())


@dataclass(frozen=True)
class PayloadSettings:
    mass_kg: Annotated[float, Range(0, 3)]
    centre_m: Point
    inertia_kg_m2: tuple[Positive, Positive, Positive]


@dataclass(frozen=True)
class CollisionSettings:
    force_n: Positive
    torque_nm: Positive
    joints_nm: tuple[Positive, Positive, Positive, Positive, Positive, Positive, Positive]


@dataclass(frozen=True)
class HomingSettings:
    joints_rad: tuple[Angle, Angle, Angle, Angle, Angle, Angle, Angle]
    speed_rad_s: Annotated[float, Range(0, 0.5, low_allowed=False)]
    retract_m: Reach
    clear_low_m: Point
    clear_high_m: Point
    posture_topic: str = "target_joint"

    def __post_init__(self) -> None:
        require_box("rig.ros.franka.homing", self.clear_low_m, self.clear_high_m)
        if not re.fullmatch(_ROS_NAME, self.posture_topic):
            raise InputError(
                f"rig.ros.franka.homing.posture_topic '{self.posture_topic}' is not a ROS name."
            )


@dataclass(frozen=True)
class FrankaSettings:
    hardware: str
    broadcasters: tuple[str, ...]
    robot_state_topic: str
    joints_topic: str
    joints: tuple[str, str, str, str, str, str, str]
    action_server: str
    service_server: str
    auto_recover: bool
    recoveries_per_minute: PositiveCount
    payload: PayloadSettings
    collision: CollisionSettings
    homing: HomingSettings


@dataclass(frozen=True)
class GripperSettings:
    driver: Literal["franka_hand", "gripper_command"]
    name: str
    open_position: float
    closed_position: float
    force_n: Positive
    speed_m_s: Annotated[float, Range(0, 0.2, low_allowed=False)]
    timeout_s: Seconds
    state_topic: str | None = None
    joints: tuple[str, ...] | None = None  # Their positions add up to the gripper's.

    def __post_init__(self) -> None:
        if self.open_position == self.closed_position:
            raise InputError("rig.ros.gripper.open_position must differ from its closed_position.")


@dataclass(frozen=True)
class SecondArmLink:
    address: str
    namespace: str

    def __post_init__(self) -> None:
        if not re.fullmatch(_ROS_NAME, self.namespace):
            raise InputError(f"rig.second_arm.namespace '{self.namespace}' is not a ROS name.")


@dataclass(frozen=True)
class RosNetwork:
    domain_id: Annotated[int, Range(0, 232)] | None
    localhost_only: bool
    namespace: str | None


@dataclass(frozen=True)
class RosSettings:
    network: RosNetwork
    base_frame: str
    state: StateSettings
    controller: ControllerSettings
    franka: FrankaSettings | None
    gripper: GripperSettings | None

    def __post_init__(self) -> None:
        for section, values in as_tree(self).items():
            for key, name in values.items() if isinstance(values, dict) else ():
                if name is not None and key.endswith(_NAMES) and not re.fullmatch(_ROS_NAME, name):
                    raise InputError(
                        f"rig.ros.{section}.{key} '{name}' is not a ROS name: use letters, digits "
                        "and underscores, with single slashes between its parts."
                    )
