"""The keys under `rig.ros`: the robot's names on ROS 2. See configs/rig/fr3.yaml."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import WrapValidator

from robot_rl.core.errors import InputError
from robot_rl.settings.schema import types as t

CRISP_MAX_STIFFNESS_NM_RAD = 100.0  # crisp_controllers accepts no more.
_ROS_NAME = re.compile(r"(?a)/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*")
_ADVICE = "use letters, digits and underscores, with single slashes between its parts."
RosName = Annotated[t.Text, t.rule(_ROS_NAME.fullmatch, f"'{{}}' is not a ROS name: {_ADVICE}")]
_DomainId = Annotated[int, t.Range(0, 232)]
_FlagOrNumber = Annotated[t.Number, WrapValidator(lambda v, f: v if isinstance(v, bool) else f(v))]


@dataclass(frozen=True)
class StateSettings:
    pose_topic: RosName
    wrench_topic: RosName
    wrench_axes: Literal["tool", "base"]
    wrench_is: Literal["exerted", "felt"]
    min_rate_hz: t.Positive


@dataclass(frozen=True)
class ControllerSettings:
    name: RosName
    manager: RosName
    target_topic: RosName
    pose_topic: RosName
    pose_broadcaster: RosName | None
    tool_parameter: t.Text
    gains: t.ByName[t.Items[t.Text]]
    fixed: t.ByName[_FlagOrNumber]
    wrench_topic: RosName | None = None

    @property
    def is_crisp(self) -> bool:
        return "task.k_rot_x" in self.gains.get("stiffness_nm_rad", ())


@dataclass(frozen=True)
class PayloadSettings:
    mass_kg: Annotated[float, t.Range(0, 3)]
    centre_m: t.Point
    inertia_kg_m2: tuple[t.Positive, t.Positive, t.Positive]


@dataclass(frozen=True)
class CollisionSettings:
    force_n: t.Positive
    torque_nm: t.Positive
    joints_nm: tuple[
        t.Positive, t.Positive, t.Positive, t.Positive, t.Positive, t.Positive, t.Positive
    ]


@dataclass(frozen=True)
@t.defaults_from("rig/fr3.yaml", "ros.franka.homing")
class HomingSettings:
    joints_rad: tuple[t.Angle, t.Angle, t.Angle, t.Angle, t.Angle, t.Angle, t.Angle]
    speed_rad_s: Annotated[float, t.Range(0, 0.5, low_allowed=False)]
    retract_m: t.Reach
    clear_low_m: t.Point
    clear_high_m: t.Point
    posture_topic: RosName = t.DEFAULT

    def __post_init__(self) -> None:
        t.require_box("rig.ros.franka.homing", self.clear_low_m, self.clear_high_m)


@dataclass(frozen=True)
class FrankaSettings:
    hardware: t.Text
    broadcasters: t.Items[t.Text]
    robot_state_topic: RosName
    joints_topic: RosName
    joints: tuple[t.Text, t.Text, t.Text, t.Text, t.Text, t.Text, t.Text]
    action_server: RosName
    service_server: RosName
    auto_recover: t.Flag
    recoveries_per_minute: t.PositiveCount
    payload: PayloadSettings
    collision: CollisionSettings
    homing: HomingSettings


@dataclass(frozen=True)
class GripperSettings:
    driver: Literal["franka_hand", "gripper_command"]
    name: RosName
    open_position: t.Number
    closed_position: t.Number
    force_n: t.Positive
    speed_m_s: Annotated[float, t.Range(0, 0.2, low_allowed=False)]
    timeout_s: t.Seconds
    state_topic: RosName | None = None
    joints: t.Items[t.Text] | None = None  # Their positions sum to the gripper's.

    def __post_init__(self) -> None:
        if self.open_position == self.closed_position:
            raise InputError("rig.ros.gripper.open_position must differ from its closed_position.")


@dataclass(frozen=True)
class SecondArmLink:
    address: t.Text
    namespace: RosName


@dataclass(frozen=True)
class RosNetwork:
    domain_id: Annotated[_DomainId | None, "the ROS domain; null takes ROS_DOMAIN_ID"]
    localhost_only: t.Flag
    namespace: RosName | None


@dataclass(frozen=True)
class RosSettings:
    network: RosNetwork
    base_frame: t.Text
    state: StateSettings
    controller: ControllerSettings
    franka: FrankaSettings | None
    gripper: GripperSettings | None
