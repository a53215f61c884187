"""The gripper. Each move is an asyncio task with a deadline, so a hung one delays no target."""

import asyncio
import contextlib
import math
import time
from typing import Any

from robot_rl.controllers.bridge.ros.calls import Calls
from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log
from robot_rl.settings.schema.ros import GripperSettings
from robot_rl.transport.ros import JOINTS, Latest, interface

_STALE_S = 1.0  # A Franka Hand reports 15 times a second,
_LAST_READING_S = 0.15  # so the end of a move shows this late.
_QUEUED_MESSAGES = 250  # An arm may share the topic, with 500 messages a second of its own.
_STILL_FRACTION = 0.01
_PARALLEL = "control_msgs/action/ParallelGripperCommand"


class Gripper:
    def __init__(
        self, node: Any, calls: Calls, settings: GripperSettings | None, arm_stale_s: float
    ) -> None:
        self._calls, self._settings = calls, settings
        self._stale_s = max(_STALE_S, arm_stale_s)
        self._task: asyncio.Task[None] | None = None
        self._wanted_closed: bool | None = None
        self._told_closed: bool | None = None
        topic = settings and settings.joints and settings.state_topic
        self._joints = Latest(node, JOINTS, topic, depth=_QUEUED_MESSAGES) if topic else None
        self._position, self._heard_at_s = math.nan, -math.inf
        self._action_type: str | None = None
        self.error: str | None = None

    @property
    def is_closed(self) -> bool:
        """Whether the last command was to close. Before any command, whether it looks closed."""
        if self._told_closed is None:
            return (opening := self.opening()) is not None and opening < 0.9
        return self._told_closed

    def listen(self) -> None:
        """Takes every message that waits, and keeps the newest that is about the gripper."""
        if self._joints is None or not (names := self._settings and self._settings.joints):
            return
        for _ in range(_QUEUED_MESSAGES):
            if not self._joints.poll():
                return
            message = self._joints.message
            positions = dict(zip(message.name, message.position, strict=False))
            if all(name in positions for name in names):
                self._position = sum(positions[name] for name in names)
                self._heard_at_s = time.monotonic() - self._joints.age_s

    def opening(self) -> float | None:
        """Returns the opening from 0 to 1, or None while the gripper does not report."""
        self.listen()
        if time.monotonic() - self._heard_at_s > self._stale_s or not (settings := self._settings):
            return None
        travel = settings.open_position - settings.closed_position
        fraction = (self._position - settings.closed_position) / travel
        return min(1.0, max(0.0, fraction)) if math.isfinite(fraction) else None

    @property
    def is_moving(self) -> bool:
        return self._task is not None and not self._task.done()

    def move(self, closed: bool) -> None:
        """Starts a move. If one is under way, only the newest request runs after it."""
        self._wanted_closed = self._told_closed = closed
        if not self.is_moving:
            self.error = None
            self._task = asyncio.create_task(self._follow())

    def drop_request(self) -> None:
        """Drops the pending request. A move under way goes on, as stopping might drop an object."""
        self._wanted_closed = None

    async def _follow(self) -> None:
        closed = None
        try:
            if (settings := self._settings) is None:
                raise RobotRlError("this rig has no gripper (rig.ros.gripper).")
            drive = self._franka_hand if settings.driver == "franka_hand" else self._gripper_command
            while self._wanted_closed not in (None, closed):
                closed = bool(self._wanted_closed)
                await drive(settings, closed)
                await self._come_to_rest(settings.timeout_s)
        except RobotRlError as error:
            self.error, self._told_closed = str(error), None
            log(f"Gripper: {error}")

    async def _franka_hand(self, settings: GripperSettings, closed: bool) -> None:
        kind, goal = "Move", {"width": settings.open_position, "speed": settings.speed_m_s}
        if closed:  # A grasp fails on an object of another width than asked for, so allow any.
            epsilon = interface("franka_msgs/msg/GraspEpsilon")
            any_width = epsilon(inner=settings.open_position, outer=settings.open_position)
            kind = "Grasp"
            goal |= {"width": settings.closed_position, "force": settings.force_n}
            goal["epsilon"] = any_width
        name = f"{settings.name}/{kind.lower()}"
        try:
            done, result = await self._calls.action(
                f"franka_msgs/action/{kind}", name, settings.timeout_s, **goal
            )
        except RobotRlError:
            with contextlib.suppress(RobotRlError):
                await self._calls.service("std_srvs/srv/Trigger", f"{settings.name}/stop")
            raise
        if not (done and result.success):
            raise RobotRlError(f"{name} failed: {result.error or 'the hand gave no reason'}.")

    async def _gripper_command(self, settings: GripperSettings, closed: bool) -> None:
        """Moves with either of control_msgs' actions. A Robotiq's depends on the ROS release."""
        position = settings.closed_position if closed else settings.open_position
        kind = self._action_type = self._action_type or await self._calls.action_type(settings.name)
        if kind == _PARALLEL:
            command = interface(JOINTS)(
                name=list(settings.joints or ())[:1], position=[position], effort=[settings.force_n]
            )
        else:
            kind = "control_msgs/action/GripperCommand"
            command = interface("control_msgs/msg/GripperCommand")(
                position=position, max_effort=settings.force_n
            )
        done, result = await self._calls.action(
            kind, settings.name, settings.timeout_s, command=command
        )
        if not (done or (closed and result.stalled)):  # A stall while closing is a grasp.
            raise RobotRlError(f"{settings.name} stopped short of {position:g}.")

    async def _come_to_rest(self, timeout_s: float) -> None:
        """Waits for still fingers. A controller may report success before they start to move."""
        for _ in range(math.ceil(timeout_s / _LAST_READING_S)):
            before = self.opening()
            await asyncio.sleep(_LAST_READING_S)
            if abs((self.opening() or 0) - (before or 0)) < _STILL_FRACTION:
                return
