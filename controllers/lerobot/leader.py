"""A leader arm. The follower copies its motion since the takeover, so no handover makes a jump."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from robot_rl.controllers.lerobot import devices
from robot_rl.controllers.lerobot.arm import ServoArm
from robot_rl.controllers.lerobot.joint_actions import action_towards
from robot_rl.core.episode import Observation, Source
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import OperatorInput
from robot_rl.settings.schema.lerobot import LeaderSettings
from robot_rl.settings.schema.task import TaskSettings

_MAX_LEAD_RAD = 0.12  # Of its goal, so that it follows slowly and pushes a hand only gently.
_CLOSES_BELOW, _OPENS_ABOVE = 0.4, 0.6
_RECONNECT_EVERY_S = 1.0
_MOTOR_CALLS = "enable_torque", "disable_torque"


@contextlib.contextmanager
def open_leader(settings: LeaderSettings, arm: ServoArm, task: TaskSettings) -> Iterator["Leader"]:
    device = devices.make_leader(settings.teleop or {}, arm.settings)
    if sorted(names := devices.joint_names(device, devices.LEADER_KEY)) != sorted(
        arm.servos.motors
    ):
        raise InputError(
            f"the leader has the joints {', '.join(names)}, and the follower has "
            f"{', '.join(arm.servos.motors)}."
        )
    has_motors = device.feedback_features and all(hasattr(device, name) for name in _MOTOR_CALLS)
    with devices.connected(device, devices.LEADER_KEY):
        leader = Leader(device, arm, task, bool(settings.follows and has_motors))
        if leader.trouble:
            raise InputError(f"{leader.trouble}.")
        yield leader


class Leader:
    """An `Operator`. Call `poll` in each control cycle."""

    source: Source = "human"

    def __init__(self, device: Any, arm: ServoArm, task: TaskSettings, follows: bool) -> None:
        self.device, self._arm, self._task, self._follows = device, arm, task, follows
        self.has_arm = self._is_powered = self._is_squeezed = self._wants_closed = False
        self.trouble: str | None = None
        self._reconnected_s = -math.inf
        self.poll()

    def poll(self) -> None:
        """Reads it, and unless it has the arm, moves it after the follower."""
        try:
            if self.trouble and not self._reconnects():
                return
            self._read()
            self._power(self._follows and self._arm.is_engaged and not self.has_arm)
            self.trouble = None
        except Exception as error:  # A plugin may raise anything.
            self.trouble = f"the leader arm does not answer ({devices.describe(error)})"

    def take_over(self) -> None:
        self.has_arm, gripper = True, self._arm.read().gripper
        self._wants_closed = bool(gripper and gripper.closed)
        self.poll()
        self.anchor()

    def hand_back(self) -> None:
        if self.has_arm:
            self.has_arm = False
            self.poll()

    def anchor(self) -> None:
        """From here on, its present pose and trigger stand for the follower's."""
        self._anchors, self._was_squeezed = (self._pose, self._arm.setpoint), self._is_squeezed

    def toggle_gripper(self) -> None:
        self._wants_closed = not self._wants_closed

    def begin_episode(self) -> None:
        pass

    def act(self, observation: Observation) -> OperatorInput:
        if not self.has_arm:
            return OperatorInput()
        if self._is_squeezed != self._was_squeezed:
            self._wants_closed = self._was_squeezed = self._is_squeezed
        own, follower = self._anchors
        wanted = Pose(
            follower.position_m + self._pose.position_m - own.position_m,
            self._pose.rotation * own.rotation.inv() * follower.rotation,
        )
        return OperatorInput(action_towards(self._arm, self._task, wanted, self._wants_closed))

    def _read(self) -> None:
        joints_rad, trigger = self._arm.servos.decoded(self.device.get_action())
        if not np.isfinite([*joints_rad, trigger]).all():
            raise ValueError("its position is not finite")
        self._joints_rad, self._pose = joints_rad, self._arm.kinematics.pose(joints_rad)
        if gripper := self._arm.settings.gripper:
            threshold = _OPENS_ABOVE if self._is_squeezed else _CLOSES_BELOW
            self._is_squeezed = gripper.opening(trigger) < threshold

    def _power(self, is_on: bool) -> None:
        arm = self._arm
        if is_on:  # The goal comes first, or it would jump to an old one.
            lead_rad = np.clip(arm.joints_rad - self._joints_rad, -_MAX_LEAD_RAD, _MAX_LEAD_RAD)
            trigger = arm.gripper.goal if arm.gripper else 0
            self.device.send_feedback(arm.servos.encoded(self._joints_rad + lead_rad, trigger))
        if is_on != self._is_powered:
            (self.device.enable_torque if is_on else self.device.disable_torque)()
            self._is_powered = is_on

    def _reconnects(self) -> bool:
        if (now_s := self._arm.now_s()) - self._reconnected_s < _RECONNECT_EVERY_S:
            return False
        self._reconnected_s, self._is_powered = now_s, False
        with contextlib.suppress(Exception):
            self.device.disconnect()
        self.device.connect(calibrate=False)
        return self.device.is_calibrated
