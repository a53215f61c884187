"""A Franka behind SERL's `franka_server`, as an `Arm`.

The server does not report a reflex, so one is inferred when the arm ignores its targets.
Errors are never cleared from here: only a person can see that it is safe.
"""

import contextlib
import dataclasses
import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from robot_rl.controllers.safety import require_finite
from robot_rl.controllers.serl_gripper import SerlGripper
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.log import log
from robot_rl.core.protocols import ArmState, Fault, Purpose
from robot_rl.settings.schema.rig import ImpedanceSettings, RigSettings
from robot_rl.transport.http_calls import ErrorStatus, post

_SIZES = {"pose": 7, "vel": 6, "force": 3, "torque": 3}
_ROUTES = {"pose": "getpos", "vel": "getvel", "force": "getforce", "torque": "gettorque"}
# The controller silently clamps its parameters to these maxima, given here in our units.
_MAX_GAINS = {
    "stiffness_n_m": 6000,
    "damping_n_s_m": 400,
    "stiffness_nm_rad": 150,
    "damping_nm_s_rad": 30,
    "error_clip_m": 0.1,
    "error_clip_rad": 0.2,
    "nullspace_stiffness_nm_rad": 100,
}
_MIN_IGNORED_COMMANDS = 8
_STILL_M = 0.0003
_HARD_PULL, _FREE = 0.8, 0.3  # Fractions of the spring's strongest push.


class SerlArm:
    """An arm behind the server. A lost server is a fault, so a control step's calls never raise."""

    real = True

    def __init__(self, rig: RigSettings, before_target: Callable[[], None] = lambda: None) -> None:
        """Connects and reads the state, without sending any command."""
        assert rig.server
        _require_unclamped(rig)
        self._rig, self._server, self._before_target = rig, rig.server, before_target
        self._fault: Fault | None = None
        self._held: Pose | None = None
        self._has_commanded = False
        self._gripper, self._has_gripper = SerlGripper(rig.server, self._send), True
        try:
            try:
                self._state = self._fetch()
            except ErrorStatus:  # With --gripper_type=None, getstate fails and its parts do not.
                self._has_gripper = False
                self._state = self._fetch()
        except RobotRlError as error:
            raise InputError(f"{error}. Is franka_server running at rig.server.url?") from None
        self._has_sensor = _reports_force(self._state)  # A simulated robot may never report any.
        self._watch_afresh()

    def read(self) -> ArmState:
        try:
            self._state = self._fetch()
        except RobotRlError as error:
            self._trip(Fault(str(error)))
        if self._has_sensor and not _reports_force(self._state):
            self._trip(Fault("the robot reports no force at all, as near a singularity"))
        if self._fault is None:
            self._gripper.send_queued()
        return dataclasses.replace(self._state, fault=self._fault)

    def command(self, target: Pose) -> None:
        require_finite(target, self.hold)
        if self._fault is None and (fault := self._ignores(target)):
            self._trip(fault)
        if self._fault is None:
            self._held, self._has_commanded = None, True
            self._before_target()
            self._send("pose", {"arr": target.as_array().tolist()})

    def hold(self) -> None:
        """Holds at the measured pose. If that cannot be read, the last (leashed) target stays."""
        if self._held is None:
            with contextlib.suppress(RobotRlError):
                self._state = self._fetch()
                self._post("pose", {"arr": self._state.pose.as_array().tolist()})
                self._held = self._state.pose
            self._watch_afresh()

    def grip(self, closed: bool) -> None:
        if self._fault is None:
            self._gripper.grip(closed)

    def recover(self) -> None:
        """Clears this object's fault. The robot's own errors are left for the operator."""
        self._state = self._fetch()
        self._fault = self._held = None
        self.hold()

    def use_gains(self, purpose: Purpose) -> None:
        self.hold()
        self._send("update_param", compliance(self._rig.gains(purpose)))

    def _fetch(self) -> ArmState:
        try:
            reply = self._ask_state()
            pose, twist, force, torque = (
                np.array(reply[name], float).reshape(size) for name, size in _SIZES.items()
            )
            if not np.isfinite([*pose, *twist, *force, *torque]).all():
                raise ValueError("its numbers are not finite")
            if abs(np.linalg.norm(pose[3:]) - 1) > 0.01:
                raise ValueError("its quaternion is not of length 1")
            tool, position = Pose.from_array(pose), reply.get("gripper_pos")
            gripper = None if position is None else self._gripper.state(float(position))
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
            raise RobotRlError(
                f"{self._server.url} gave no state of a franka_server ({error!r:.80})"
            ) from None
        # The velocity is along the base's axes. The wrench is the tool's already.
        along_tool = tool.rotation.apply(twist.reshape(2, 3), inverse=True)
        return ArmState(tool, Twist(*along_tool), Wrench(force, torque), gripper=gripper)

    def _ask_state(self) -> dict[str, Any]:
        if self._has_gripper:
            return json.loads(self._post("getstate"))
        return {name: json.loads(self._post(route))[name] for name, route in _ROUTES.items()}

    def _ignores(self, target: Pose) -> Fault | None:
        state, first, gains = self._state, self._watched, self._rig.impedance
        off_m = state.pose.distance_to(target)[0]
        is_stopped = (
            off_m > _HARD_PULL * gains.error_clip_m
            and state.pose.distance_to(first.pose)[0] < _STILL_M
            and np.linalg.norm(state.wrench.force_n) < _FREE * gains.push_n
        )
        if not is_stopped:
            self._watch_afresh()
            return None
        self._ignored += 1
        is_long = time.monotonic() - self._watched_at_s > self._server.stuck_s
        if self._ignored < _MIN_IGNORED_COMMANDS or not is_long:
            return None
        return Fault(
            "the arm ignores its targets, as after a reflex or a user stop, or when the server has "
            "lost it. Check the workcell, and only then clear the robot's error: "
            f"curl -X POST {self._server.url.rstrip('/')}/clearerr",
            terminal=True,
        )

    def _watch_afresh(self) -> None:
        self._watched, self._watched_at_s, self._ignored = self._state, time.monotonic(), 0

    def _send(self, route: str, body: dict | None = None) -> None:
        try:
            self._post(route, body)
        except RobotRlError as error:
            self._trip(Fault(str(error)))

    def _post(self, route: str, body: dict | None = None) -> bytes:
        return post(self._server.url, route, body, self._server.timeout_s)

    def _trip(self, fault: Fault) -> None:
        if self._fault is None:
            self._fault = fault
            log(f"Fault: {fault.reason}.")
            if self._has_commanded:  # Before the first target the arm may not be armed.
                self.hold()


def _reports_force(state: ArmState) -> bool:
    return bool(state.wrench.force_n.any() or state.wrench.torque_nm.any())


def _require_unclamped(rig: RigSettings) -> None:
    for key, spring in rig.springs().items():
        for name, value in vars(spring).items():
            if value > _MAX_GAINS.get(name, np.inf):
                raise InputError(
                    f"{key}.{name} is {value:g}, and SERL's controller takes at most "
                    f"{_MAX_GAINS[name]:g}. It would lower that silently."
                )


def compliance(gains: ImpedanceSettings) -> dict[str, float]:
    """Converts gains for SERL's controller, which measures rotation errors as half angles."""
    found = {
        "translational_stiffness": gains.stiffness_n_m,
        "translational_damping": gains.damping_n_s_m,
        "rotational_stiffness": 2 * gains.stiffness_nm_rad,
        "rotational_damping": gains.damping_nm_s_rad,
        "nullspace_stiffness": gains.nullspace_stiffness_nm_rad,
    }
    for kind, clip in (
        ("translational", gains.error_clip_m),
        ("rotational", gains.error_clip_rad / 2),
    ):
        found |= {f"{kind}_clip_{sign}{axis}": clip for sign in ("", "neg_") for axis in "xyz"}
        found[f"{kind}_Ki"] = 0.0  # An integral would push beyond the clip's bound.
    return found
