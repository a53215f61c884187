"""The keys under `rig`: the robot setup. Their defaults and meaning are in configs/rig/."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated

from robot_rl.core.errors import InputError, unknown
from robot_rl.core.protocols import Purpose
from robot_rl.settings.plugins import Plugin
from robot_rl.settings.schema import types as t
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.settings.schema.franka import FrankySettings
from robot_rl.settings.schema.lerobot import LeRobotSettings
from robot_rl.settings.schema.ros import (
    CRISP_MAX_STIFFNESS_NM_RAD,
    CollisionSettings,
    RosSettings,
    SecondArmLink,
)
from robot_rl.settings.schema.serl import SerlServerSettings
from robot_rl.settings.schema.wrench import WrenchLimits
from robot_rl.settings.trees import as_tree

_WRENCH_FILTER_S = 0.004  # Under a wrench the target follows the tool, so any lag is a drag.
_TABLE_CLEARANCE_M = 0.002
Stiffness = Annotated[float, t.Range(0, 5000, low_allowed=False)]
TurningStiffness = Annotated[float, t.Range(0, 300, low_allowed=False)]
KeysFolder = Annotated[t.Text | None, "a folder from `robot-rl keys`, needed beyond loopback"]


@dataclass(frozen=True)
class Spring:
    stiffness_n_m: Stiffness
    damping_n_s_m: t.Positive
    stiffness_nm_rad: TurningStiffness
    damping_nm_s_rad: t.Positive
    error_clip_m: t.Reach
    error_clip_rad: t.Turn

    @property
    def push_n(self) -> float:
        """The largest force that the spring exerts along one axis."""
        return self.stiffness_n_m * self.error_clip_m

    @property
    def push_nm(self) -> float:
        return self.stiffness_nm_rad * self.error_clip_rad


@dataclass(frozen=True)
class ImpedanceSettings(Spring):
    rate_hz: Annotated[int, t.Range(500, 10_000)]
    target_filter_s: t.Positive
    nullspace_stiffness_nm_rad: t.NonNegative
    torque_rate_nm_s: t.Positive

    def for_controller(self) -> dict[str, float]:
        """The gains, plus the target filter and the torque rate expressed per control cycle."""
        return vars(self) | {
            "old_target_weight": math.exp(-1 / (self.rate_hz * self.target_filter_s)),
            "torque_step_nm": self.torque_rate_nm_s / self.rate_hz,
        }


@dataclass(frozen=True)
class CellLimits:
    low_m: t.Point
    high_m: t.Point
    leash_m: t.Reach
    leash_rad: t.Turn
    force_n: t.Positive
    resting_force_n: t.Positive
    speed_m_s: t.Speed
    speed_rad_s: t.TurningSpeed


@dataclass(frozen=True)
class BridgeSettings:
    address: Annotated[t.Text, "tcp://HOST:PORT"]
    wait_s: t.Positive
    watchdog_s: t.Seconds
    stale_s: t.Seconds
    pause_s: t.Seconds
    call_timeout_s: t.Seconds
    limits: CellLimits
    keys: KeysFolder = None

    @property
    def diagnosis_s(self) -> float:
        """How long the bridge may delay a reply, to find out why the robot has gone silent."""
        return 5 * self.stale_s

    @property
    def reply_s(self) -> float:
        """How long an actor waits for one reply."""
        return 2 * self.diagnosis_s


@dataclass(frozen=True)
@t.defaults_from("rig/twin.yaml")
class RigSettings:
    name: t.Text
    impedance: ImpedanceSettings
    real: t.Flag = t.DEFAULT
    reset_gains: Spring | None = None
    wrench_gains: Spring | None = None
    wrench_limits: WrenchLimits | None = None
    bridge: BridgeSettings | None = None
    ros: RosSettings | None = None
    cameras: t.ByName[CameraSettings] = field(default_factory=dict)
    home_every_episodes: t.PositiveCount | None = None
    second_arm: SecondArmLink | None = None
    # With one of these four, the actor drives the arm itself, within `limits`.
    franka: FrankySettings | None = None
    lerobot: LeRobotSettings | None = None
    server: SerlServerSettings | None = None
    arm: Plugin | None = None
    limits: CellLimits | None = None
    stale_s: t.Seconds | None = None

    def __post_init__(self) -> None:
        for name, camera in self.cameras.items():
            if (camera.driver == "custom") != (camera.custom is not None):
                raise InputError(f"rig.cameras.{name}: driver: custom and custom go together.")
            if camera.driver == "lerobot" and not self.lerobot:
                raise InputError(f"rig.cameras.{name}: driver: lerobot needs rig=lerobot.")
            if camera.custom and not self.cell:
                raise InputError(f"rig.cameras.{name} needs a real or ROS 2 rig, not rig=twin.")
        if cell := self.cell:
            t.require_box(self.cell_key, cell.low_m, cell.high_m)
        if self.limits or self._drivers:
            self._check_direct()
            return
        if self.stale_s:
            raise InputError("rig.stale_s is for an arm with no bridge. See rig.bridge.stale_s.")
        if self.home_every_episodes and self.ros and not self.ros.franka:
            raise InputError("rig.home_every_episodes must be null: homing needs a Franka.")
        if self.bridge and self.ros:
            self._check_gains(self.bridge.limits, self.ros)
        elif self.bridge or self.ros or self.real:
            raise InputError("that needs a rig on ROS 2. Start from rig=ros2_twin, fr3 or ur.")

    @property
    def cell(self) -> CellLimits | None:
        """The workcell's limits. None for the simulated FR3 in the actor's process."""
        return self.bridge.limits if self.bridge else self.limits

    @property
    def is_in_process(self) -> bool:
        """Whether it is a simulator in the actor's process, whose time is ours to advance."""
        return not (self.real or self.bridge)

    def camera(self, name: str) -> CameraSettings:
        """With rig=lerobot, one that has no entry is the robot's own."""
        return self.cameras.get(name) or CameraSettings("lerobot")

    @property
    def cell_key(self) -> str:
        return "rig.bridge.limits" if self.bridge else "rig.limits"

    @property
    def direct_stale_s(self) -> float:
        return self.stale_s or t.packaged_file("rig/custom.yaml")["stale_s"]

    def leash_at_top_speed(self) -> tuple[float, float]:
        """The leash, in metres and radians, at which the arm reaches the workcell's top speed.

        An arm's speed is the distance to its target divided by the controller's lag.
        """
        assert self.cell
        springs, filter_s = self.springs().values(), self.impedance.target_filter_s
        drag_s = min(spring.damping_n_s_m / spring.stiffness_n_m for spring in springs)
        turn_drag_s = min(spring.damping_nm_s_rad / spring.stiffness_nm_rad for spring in springs)
        return (
            self.cell.speed_m_s * (filter_s + drag_s),
            self.cell.speed_rad_s * (filter_s + turn_drag_s),
        )

    def gains(self, purpose: Purpose) -> ImpedanceSettings:
        if purpose == "wrench" and self.wrench_gains:
            soft = vars(self.wrench_gains)
            return replace(self.impedance, **soft, target_filter_s=_WRENCH_FILTER_S)
        stiff = self.reset_spring if purpose == "reset" else None
        return replace(self.impedance, **vars(stiff)) if stiff else self.impedance

    @property
    def reset_spring(self) -> Spring | None:
        """`reset_gains`, or where crisp cannot give them, a softer spring with the same torque."""
        given, max_nm_rad = self.reset_gains, CRISP_MAX_STIFFNESS_NM_RAD
        is_capped = self.ros and self.ros.controller.is_crisp
        if not (given and is_capped and given.stiffness_nm_rad > max_nm_rad):
            return given
        clip_rad = round(given.stiffness_nm_rad * given.error_clip_rad / max_nm_rad, 6)
        return replace(given, stiffness_nm_rad=max_nm_rad, error_clip_rad=clip_rad)

    @property
    def wrench_topic(self) -> str | None:
        """None unless wrenches are allowed, so that nothing is published there."""
        return self.ros.controller.wrench_topic if self.ros and self.wrench_limits else None

    def require_wrenches(self, asked: WrenchLimits) -> WrenchLimits:
        """Refuses a task's wrench actions unless they are safe here. Returns the rig's limits."""
        limits, spring, controller = (
            self.wrench_limits,
            self.wrench_gains,
            self.ros and self.ros.controller,
        )
        if self.limits or (controller and not (controller.is_crisp and controller.wrench_topic)):
            raise InputError(
                f"task.wrench needs a feed-forward wrench, which rig={self.name} cannot send. Only "
                "the simulator and crisp_controllers can, by rig.ros.controller.wrench_topic."
            )
        if self.ros and not self.ros.franka:
            raise InputError(
                f"task.wrench needs an FR3, and rig={self.name} has no rig.ros.franka. The limiter "
                "brakes before the joint limits, and knows no other arm's."
            )
        if not (limits and spring):
            raise InputError(
                f"task.wrench needs rig.wrench_limits and wrench_gains, and rig={self.name} has "
                "not set both. Wrenches move the arm fast: read docs/safety.md first."
            )
        if controller and controller.fixed.get("use_local_jacobian") is not False:
            raise InputError(
                "task.wrench needs use_local_jacobian: false in rig.ros.controller.fixed, or the "
                "wrench would act along other axes."
            )
        if spring.push_n <= limits.force_n or spring.push_nm <= limits.torque_nm:
            raise InputError(
                f"rig.wrench_gains push with at most {spring.push_n:g} N and {spring.push_nm:g} Nm "
                "(stiffness times error clip), which could not stop a wrench of "
                "rig.wrench_limits. Raise the clips, or lower the limits."
            )
        asked.require_within(limits)
        return limits

    def on_ros(self) -> tuple[BridgeSettings, RosSettings]:
        if self.bridge is None or self.ros is None:
            raise InputError(f"rig={self.name} does not use ROS 2. Use rig=ros2_twin, fr3 or ur.")
        return self.bridge, self.ros

    def of_second_arm(self) -> "RigSettings":
        """This rig with the second arm's bridge address and ROS namespace."""
        bridge, ros = self.on_ros()
        if (link := self.second_arm) is None:
            raise InputError(f"rig={self.name} has no rig.second_arm: see docs/tasks.md.")
        if (link.address == bridge.address) or link.namespace == ros.network.namespace:
            raise InputError("rig.second_arm needs an address and a namespace of its own.")
        return replace(
            self,
            bridge=replace(bridge, address=link.address),
            ros=replace(ros, network=replace(ros.network, namespace=link.namespace)),
            second_arm=None,
        )

    def agreed(self) -> dict:
        """The settings that must match between an actor and its bridge."""
        gains = {"impedance": self.impedance, "reset_gains": self.reset_spring}
        watchdog = {"watchdog_s": self.on_ros()[0].watchdog_s}
        return as_tree({"real": self.real, **gains, "bridge": watchdog})

    def springs(self) -> dict[str, Spring]:
        """The gains for the task and for resets, by config key."""
        springs = {"rig.impedance": self.impedance, "rig.reset_gains": self.reset_spring}
        return {key: spring for key, spring in springs.items() if spring and not self.lerobot}

    @property
    def _drivers(self) -> int:
        return sum(each is not None for each in (self.server, self.arm, self.franka, self.lerobot))

    def _check_direct(self) -> None:
        if self.bridge or self.ros or not self.limits or self._drivers > 1:
            raise InputError(
                "rig.arm needs rig=custom, rig.server needs rig=serl_http, and rig.franka and "
                "rig.lerobot need the rigs of those names."
            )
        if not self._drivers:
            raise InputError("rig.arm is missing. Name your class, as rig.arm._target_=my.Arm.")
        if self.real == bool(self.lerobot and self.lerobot.is_twin):
            raise InputError("rig.real must be true, except for the robot of rig=so101_twin.")
        if self.second_arm:
            raise InputError(f"rig={self.name} is one arm, so rig.second_arm must be null.")
        if self.home_every_episodes and not self.franka:
            raise InputError(
                f"rig={self.name} has no homing: rig.home_every_episodes must be null."
            )
        if self.lerobot and self.limits.low_m[2] < self.lerobot.table_m + _TABLE_CLEARANCE_M:
            raise InputError(
                f"rig.limits.low_m must be at least {_TABLE_CLEARANCE_M} m above the table, which "
                f"is at z = {self.lerobot.table_m:g} m (rig.lerobot.table_m)."
            )
        if self.franka:
            clips = {(each.error_clip_m, each.error_clip_rad) for each in self.springs().values()}
            if len(clips) > 1:
                raise InputError(
                    "rig.reset_gains needs the error clips of rig.impedance: franky cannot change "
                    "them while it runs."
                )
            self._require_below_reflex(self.franka.collision, "rig.franka.collision")

    def _check_gains(self, limits: CellLimits, ros: RosSettings) -> None:
        for name in ros.controller.gains:
            if name not in (known := self.impedance.for_controller()):
                raise unknown("gain under rig.ros.controller.gains", name, known)
        for key, spring in self.springs().items():
            if "error_clip_m" not in ros.controller.gains and limits.leash_m > spring.error_clip_m:
                raise InputError(
                    f"{ros.controller.name} clips no error, so rig.bridge.limits.leash_m must "
                    f"not exceed {key}.error_clip_m."
                )
        if ros.franka:
            self._require_below_reflex(ros.franka.collision, "rig.ros.franka.collision")

    def _require_below_reflex(self, collision: CollisionSettings, collision_key: str) -> None:
        for key, spring in self.springs().items():
            if spring.push_n >= collision.force_n or spring.push_nm >= collision.torque_nm:
                raise InputError(
                    f"{key} pushes with {spring.push_n:g} N and {spring.push_nm:g} Nm (stiffness "
                    f"times error clip), so light contact would trip a reflex at {collision_key} "
                    f"({collision.force_n:g} N, {collision.torque_nm:g} Nm). Lower the first or "
                    "raise the second."
                )
