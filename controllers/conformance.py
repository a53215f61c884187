"""Checks that an arm keeps the promises of the `Arm` protocol. It moves the arm."""

import contextlib
import time
from collections.abc import Callable, Collection

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.safety import Guarded
from robot_rl.core.actions import AXES, Axis
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Arm, ArmState, Direct
from robot_rl.core.terminal import Terminal

_STEP_S, _SETTLE_S, _FRESH_S = 0.02, 1.0, 0.3
_SHIFT_M, _TURN_RAD = 0.015, 0.08
_PRESS_M, _PRESS_S, _CONTACT_N = 0.008, 10.0, 5.0


def check_arm(
    arm: Arm,
    wait: Callable[[float], None] = time.sleep,
    *,
    faults: bool = False,
    axes: Collection[Axis] = AXES,
    within_m: float = 0.003,
    within_rad: float = 0.02,
) -> None:
    """Raises AssertionError at the first broken promise. The tool needs 3 cm of room all round.

    A real arm waits for `arm` at the terminal first.
    `wait(seconds)` lets that much time pass for the arm. `faults` adds tests that only a
    simulation should undergo, for which the tool must point at a surface within 10 cm.
    An arm with fewer joints has fewer `axes`, and one with backlash needs wider tolerances.
    """
    if faults and arm.real:
        raise InputError("fault tests are refused on a real arm. Leave out faults=True.")
    is_ours = isinstance(arm, Direct | Guarded)  # These ask for arming themselves.
    if arm.real and not is_ours:
        DirectArming(Terminal()).wait()
    arm.recover()
    arm.use_gains("task")
    suite = _Checks(arm, wait, axes, within_m, within_rad)
    checks = [suite.starts_at_rest, suite.follows_each_axis, suite.takes_any_float, suite.holds]
    checks += [suite.switches_gains_in_place, suite.reports_afresh]
    checks += [suite.stays_at_zero_action] if is_ours else []
    try:
        for check in checks + ([suite.refuses_nan, suite.reports_its_push] if faults else []):
            check()
            suite.go_to(suite.start)
    finally:
        arm.hold()


class _Checks:
    def __init__(
        self,
        arm: Arm,
        wait: Callable[[float], None],
        axes: Collection[Axis],
        within_m: float,
        within_rad: float,
    ) -> None:
        self._arm, self._wait, self._axes = arm, wait, axes
        self._near_m, self._near_rad = within_m, within_rad
        self.start = self._read().pose

    def starts_at_rest(self) -> None:
        self._wait(_SETTLE_S)
        self._require_near(self.start, "with no command, the arm must stay where it is")
        force_n = np.linalg.norm(self._read().wrench.force_n)
        _require(force_n < 2 * _CONTACT_N, f"a free tool must feel no force, not {force_n:.0f} N")

    def follows_each_axis(self) -> None:
        """Moves along one axis at a time, since all six at once would hide swapped axes."""
        for axis, offset in enumerate(np.diag([_SHIFT_M] * 3 + [_TURN_RAD] * 3)):
            if AXES[axis] not in self._axes:
                continue
            name = f"{'along' if axis < 3 else 'about'} the tool's {'xyz'[axis % 3]} axis"
            target = self._read().pose.moved(offset)
            twists = [state.twist for state in self.go_to(target)]
            self._require_near(target, f"the arm must follow a target {name}")
            sum_ = np.sum([t.linear_m_s if axis < 3 else t.angular_rad_s for t in twists], axis=0)
            is_along = sum_[axis % 3] > 0.8 * np.linalg.norm(sum_)
            _require(is_along, f"moving {name}, the twist must point that way, not {sum_.round(2)}")

    def takes_any_float(self) -> None:
        target = self._read().pose.moved(np.array([_SHIFT_M, 0, 0, 0, 0, 0]))
        flipped = Rotation.from_quat(-target.rotation.as_quat().astype(np.float32))
        for _ in range(round(_SETTLE_S / _STEP_S)):
            self._arm.command(Pose(target.position_m.astype(np.float32), flipped))
            self._wait(_STEP_S)
            if self._read().pose.distance_to(target)[0] > _SHIFT_M + self._near_m:
                break  # It is heading for somewhere else, such as the base.
        self._require_near(target, "float32 and a negated quaternion must mean the same target")

    def holds(self) -> None:
        self.go_to(self.start.moved(np.array([0, _SHIFT_M, 0, 0, 0, 0])), duration_s=0.1)
        self._arm.hold()
        held = self._read().pose
        for _ in range(round(_SETTLE_S / _STEP_S)):
            self._wait(_STEP_S)
            self._arm.hold()
        self._require_near(held, "hold must stop the arm at one pose, however often it is called")

    def switches_gains_in_place(self) -> None:
        before = self._read().pose
        self._arm.use_gains("reset")
        self._wait(_SETTLE_S / 2)
        self._arm.use_gains("task")
        self._require_near(before, "switching gains must not move the arm")

    def reports_afresh(self) -> None:
        """Checks that the state is renewed promptly. The force limit depends on it."""
        target = self.start.moved(np.array([_SHIFT_M, 0, 0, 0, 0, 0]))
        first, states = self._read(), self.go_to(target, _FRESH_S)
        is_renewed = not np.array_equal(first.as_array(), states[-1].as_array())
        _require(is_renewed, f"the state of a moving arm must be renewed within {_FRESH_S:g} s")

    def stays_at_zero_action(self) -> None:
        before = self._read().pose
        for _ in range(round(2 * _SETTLE_S / _STEP_S)):
            self._arm.command(self._read().pose)
            self._wait(_STEP_S)
        self._require_near(before, "told each time to stay where it is, the arm must not drift")

    def refuses_nan(self) -> None:
        before = self._read().pose
        with contextlib.suppress(RobotRlError, ValueError):
            self._arm.command(Pose(np.array([np.nan, *before.position_m[1:]]), before.rotation))
            _require(self._arm.read().fault is not None, "a NaN target must raise or be a fault")
        self._wait(_SETTLE_S / 2)
        self._arm.recover()
        self._require_near(before, "after a NaN target the arm must stay where it is")

    def reports_its_push(self) -> None:
        for _ in range(round(_PRESS_S / 0.1)):
            ahead = self.start.offset_to(self._read().pose)[2] + _PRESS_M
            state = self.go_to(self.start.moved(np.array([0, 0, ahead, 0, 0, 0])), 0.1)[-1]
            if np.linalg.norm(force_n := state.wrench.force_n) > _CONTACT_N:
                promise = "pressing along the tool's z axis must read as a positive z force"
                _require(force_n[2] > 0.8 * np.linalg.norm(force_n), f"{promise}, not {force_n}")
                return
        _require(False, "pressing along the tool's z axis must meet a surface and read a force")

    def go_to(self, target: Pose, duration_s: float = _SETTLE_S) -> list[ArmState]:
        states = []
        for _ in range(round(duration_s / _STEP_S)):
            self._arm.command(self._read().pose.towards(target, 2 * _SHIFT_M, 2 * _TURN_RAD))
            self._wait(_STEP_S)
            states.append(self._read())
        return states

    def _read(self) -> ArmState:
        state = self._arm.read()
        _require(state.fault is None, f"the arm must have no fault here, but has {state.fault}")
        _require(state.as_array().shape == (19,), "each vector of the state must have 3 numbers")
        _require(state.is_finite(), "the state must be finite")
        return state

    def _require_near(self, pose: Pose, promise: str) -> None:
        off_m, off_rad = self._read().pose.distance_to(pose)
        is_near = off_m <= self._near_m and off_rad <= self._near_rad
        _require(is_near, f"{promise}; it is {off_m * 1e3:.1f} mm and {off_rad:.3f} rad away")


def _require(condition: bool | np.bool_, promise: str) -> None:
    if not condition:
        raise AssertionError(promise)
