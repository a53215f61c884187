"""`teach`: jog or guide the arm, capture the task's poses, preview its reset, and save it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robot_rl.commands.task_draft import TaskDraft
from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.controllers.safety import SafeArm, SafeArms
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import Direct
from robot_rl.devices.page_link import ConsoleCommand, PageLink
from robot_rl.envs.reset import ResetScript, Surroundings
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.session import RobotSession, open_session
from robot_rl.rollout.teleop import along_tool_axes
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings

_SIM_LOW_M, _SIM_HIGH_M = (0.25, -0.3, 0.03), (0.7, 0.3, 0.6)
_MAX_TURN_RAD = 2.4  # Nearer to a half turn, the limit on rotation would itself turn the tool.
_PREVIEW_M_S, _PREVIEW_RAD_S = 0.03, 0.15
_INSIDE_M, _INSIDE_RAD = 0.005, 0.03


class _Finished(Exception):
    """Raised once the task is saved. It also ends a pause."""


def teach(settings: Settings, page: PageLink, file: Path) -> TaskSettings:
    draft = TaskDraft(settings, file)
    widened = replace(settings, task=_with_workcell_limits(settings))
    lesson = Lesson(widened, draft)
    with open_session(widened, page, listener=lesson, keeps_uncropped=True) as session:
        try:
            lesson.run(session)
        except _Finished:
            session.rig.arm.hold()
        except BaseException:
            session.rig.arm.hold()
            if advice := draft.rescue():
                log(advice)
                page.ending["result"] = advice
            raise
    page.ending["teach"] = draft.status()
    return draft.task()


def _with_workcell_limits(settings: Settings) -> TaskSettings:
    """While the task's own limits are being taught, the workcell's apply."""
    task, cell = settings.task, settings.rig.cell
    low_m, high_m = (cell.low_m, cell.high_m) if cell else (_SIM_LOW_M, _SIM_HIGH_M)
    box: dict = {"low_m": low_m, "high_m": high_m, "rotation_rad": (_MAX_TURN_RAD,) * 3}
    start: dict = {"position_m": low_m, "spread_m": (0, 0, 0), "waypoints": None, "script": None}
    limits, reset = replace(task.limits, **box), replace(task.reset, **start)
    return replace(task, limits=limits, reset=reset, crops={}, backward=None)


class Lesson(SessionListener):
    """Jogs the arm and edits the draft. It is also the `Clock` that cancels a preview."""

    def __init__(self, settings: Settings, draft: TaskDraft) -> None:
        assert settings.operator.person
        self._task, self._heading_rad = settings.task, settings.operator.person.heading_rad
        self._draft = draft
        self._wants_preview = self._is_moving = self._is_open = False
        self._anchor: tuple[Pose, int] | None = None  # For the axes that the task does not have.

    def status(self) -> dict[str, Any]:
        return {"teach": self._draft.status()} if self._is_open else {}

    def run(self, session: RobotSession) -> None:
        self._session, self._is_open, session.view.shows_uncropped = session, True, True
        self._arm = SafeArm(session.rig.arm, self._task.limits, self._task.reset.start.rotation)
        while True:
            session.phase = "jog"
            session.wait_for_cycle()
            if self._wants_preview:
                self._preview()
            else:
                self._jog(session.controls.teleop_action)
            session.wait_for_sensors()

    def wait_for_cycle(self) -> None:
        self._session.wait_for_cycle()
        if self._session.pauses != self._pauses or self._session.controls.teleop_action.any():
            raise RobotRlError("you cancelled it.")

    def wait_for_sensors(self) -> None:
        self._session.wait_for_sensors()

    def _jog(self, teleop_action: np.ndarray) -> None:
        controls, was_moving = self._session.controls, self._is_moving
        self._is_moving = bool(teleop_action.any())
        if not self._is_moving:
            self._arm.hold()
        elif self._task.reset.start.distance_to(pose := self._arm.read().pose)[1] > _MAX_TURN_RAD:
            controls.pause(
                "the tool is turned too far from the task's start to be jogged. Capture a start "
                "here, save, and teach on from that file"
            )
        elif not was_moving and self._arm.fault:
            self._engage()
        elif self._arm.fault:
            controls.pause(self._arm.fault.reason)
        else:
            action = along_tool_axes(teleop_action, self._heading_rad, pose)
            if self._anchor is None or self._anchor[1] != self._session.pauses:
                self._anchor = pose, self._session.pauses  # It may have been guided by hand.
            is_free = self._task.layout.is_free
            step = action * is_free * self._task.step_scale
            self._arm.move_by(self._arm.origin(pose).constrained(step, self._anchor[0], is_free))

    def _engage(self) -> None:
        self._session.go_ahead()
        self._session.rig.arm.recover()
        self._arm.recover()

    def _preview(self) -> None:
        session, rig = self._session, self._session.rig
        self._wants_preview, self._pauses, self._anchor = False, session.pauses, None
        try:
            task = self._draft.task()
            arm = SafeArm(rig.arm, task.limits, task.reset.start.rotation)
            pose = rig.arm.read().pose
            outside_m, outside_rad = pose.distance_to(arm.clip(pose))
            if outside_m > _INSIDE_M or outside_rad > _INSIDE_RAD:  # It would get there at speed.
                raise InputError("first jog the tool into the workspace.")
            session.phase = "preview"
            self._engage()
            script = ResetScript(_slowed(task), [rig.arm], SafeArms([arm]), self, Surroundings())
            script.run_once("forward", np.random.default_rng())
            log("The preview reached the start.")
        except RobotRlError as error:
            log(f"No preview: {error}")
        rig.arm.use_gains("task")

    def on_command(self, command: ConsoleCommand) -> None:
        match command if self._is_open else {}:
            case {"do": "capture", "what": what}:
                self._capture(what)
            case {"do": "undo", "what": what}:
                self._draft.undo(what)
            case {"do": "set", "key": key, "value": value}:
                self._draft.set(key, value, command.get("index"))
            case {"do": "crop", "camera": camera, "box": box}:
                self._draft.crop(camera, box)
            case {"do": "preview"} if self._session.controls.paused:
                log("No preview: the arm is paused.")
            case {"do": "preview"}:
                self._wants_preview = self._session.phase == "jog"
            case {"do": "save"}:
                try:
                    self._draft.save()
                except (InputError, OSError) as error:
                    log(f"Not saved: {error}")
                else:
                    raise _Finished

    def _capture(self, what: str) -> None:
        arm = self._session.rig.arm
        pose = arm.read().pose
        if isinstance(arm, RemoteArm | Direct) and not arm.state_is_fresh:
            log("Not captured: the robot does not report where it is.")
        else:
            self._draft.capture(what, pose)


def _slowed(task: TaskSettings) -> TaskSettings:
    reset = task.reset
    factor = min(1.0, _PREVIEW_M_S / reset.speed_m_s, _PREVIEW_RAD_S / reset.speed_rad_s)
    slow = replace(
        reset,
        speed_m_s=factor * reset.speed_m_s,
        speed_rad_s=factor * reset.speed_rad_s,
        timeout_s=math.ceil(reset.timeout_s / factor),
    )
    return replace(task, reset=slow)
