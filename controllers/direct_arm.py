"""An arm that the actor drives without a bridge, with the checks that need no bridge process."""

import contextlib
import copy
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robot_rl.controllers.arm_lock import lock_arm
from robot_rl.controllers.direct_arming import DirectArming
from robot_rl.controllers.freshness import Freshness
from robot_rl.controllers.safety import overspeed, require_finite, require_in_workcell
from robot_rl.controllers.serl_arm import SerlArm
from robot_rl.controllers.serl_watchdog import SerlWatchdog
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import ArmState, Fault, Purpose
from robot_rl.core.terminal import Terminal
from robot_rl.settings import plugins
from robot_rl.settings.schema.rig import RigSettings

_POLL_S, _MAX_STALE_WAIT_S = 0.005, 2.0
_SAME_M, _SAME_RAD = 1e-4, 5e-4  # Poses this close count as the same.
_SETTLE_STEP_S, _SETTLED_STEPS, _MAX_SETTLE_STEPS = 0.05, 6, 40


@contextlib.contextmanager
def connect(rig: RigSettings, stop: Callable[[], bool] = lambda: False) -> Iterator["DirectArm"]:
    """Locks and opens the rig's arm without moving it. `stop` ends a wait for arming."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock_arm(rig))  # A second connection may break the first.
        if rig.server:
            watchdog = SerlWatchdog(rig.server.url, rig.server.timeout_s)
            stack.callback(watchdog.close)
            arm = SerlArm(rig, watchdog.watch)
        else:
            assert rig.arm
            arm = plugins.build(rig.arm, "rig.arm", plugins.ARM)
            stack.callback(getattr(arm, "close", lambda: None))
        yield DirectArm(arm, rig, DirectArming(Terminal(), stop))


class DirectArm:
    """Wraps a driver. The first call that would move the arm waits for the operator to arm it.

    It enforces the workcell's speed. A `SafeArm` above it has the task's box, leash and force.
    """

    real = True

    def __init__(self, arm: Any, rig: RigSettings, arming: DirectArming) -> None:
        assert rig.limits
        self._arm, self._workcell, self._leash = arm, rig.limits, rig.leash_at_top_speed()
        self._arming, self._stale_s = arming, rig.direct_stale_s
        if not isinstance(state := arm.read(), ArmState) or state.as_array().shape != (19,):
            raise InputError("rig.arm: read() must return an ArmState, with 3 numbers a vector.")
        self._state, self._freshness = copy.deepcopy(state), Freshness(state, rig.impedance)
        self._fault: Fault | None = None
        self._purpose: Purpose = "task"
        self._is_engaged = self._is_holding = False
        self._repeated: np.ndarray | None = None  # The state that was found stale, until recovery.
        self._correction: np.ndarray | None = None  # Added to each target. See `_measure_offset`.
        self._resting: Pose | None = None  # The fixed target of a hold or of a zero action.

    @property
    def awaits_arming(self) -> bool:
        return self._arming.is_awaited

    @property
    def state_is_fresh(self) -> bool:
        """Whether the last read gave a new state."""
        return self._repeated is None or not np.array_equal(self._repeated, self._state.as_array())

    def require_at_rest(self) -> None:
        """Checks, before any motion, that the tool touches nothing and is in the workcell."""
        state, workcell = self.read(), self._workcell
        require_in_workcell(state.pose, workcell)
        force_n = np.linalg.norm(state.wrench.force_n)
        if not force_n <= workcell.resting_force_n:
            raise InputError(
                f"the resting tool reports {force_n:.0f} N, over rig.limits.resting_force_n. Free "
                "the tool, or correct the robot's payload."
            )

    def read(self) -> ArmState:
        """Returns the state. If it repeats when it should not, waits for a new one or faults."""
        if self._arming.hears_pause():
            self._trip(Fault("the operator paused"))
        if not self._awaits_fresh_state(0 if self._fault else self._stale_s) and not self._fault:
            self._repeated = self._state.as_array()
            reason = f"the arm's state is stale: it has repeated for {self._stale_s:g} s"
            self._trip(Fault(f"{reason} (rig.stale_s)"))
        if fault := overspeed(self._state.twist, self._workcell):
            self._trip(fault)
        return dataclasses.replace(self._state, fault=self._state.fault or self._fault)

    def command(self, target: Pose) -> None:
        require_finite(target, self.hold)
        if self._fault:
            return
        if not self._is_engaged:
            self.recover()  # The target is dropped, since it predates the wait for arming.
            return
        pose = self._state.pose
        if not _is_same(pose, target):
            self._resting = None
        elif self._resting is None or self._resting.distance_to(pose)[0] > self._leash[0]:
            self._resting = pose
        # Targeting each new measured pose would add any steady offset again at each step.
        self._send(pose.towards(self._resting or target, *self._leash))
        self._is_holding = False

    def hold(self) -> None:
        if not self._is_engaged:
            return
        if self._is_holding:
            if self._resting is None:  # Sent again, in case the first hold was lost.
                self._arm.hold()
            return
        self._resting = None
        try:
            if self._is_corrected and self._read_once().is_finite() and self.state_is_fresh:
                self._resting = self._state.pose
        finally:
            self._arm.hold()
        self._freshness.note_hold()
        self._is_holding = True
        self._correct_hold()

    def grip(self, closed: bool) -> None:
        if not (self._is_engaged or self._arming.is_awaited):
            self.recover()
        if self._is_engaged and self._fault is None:
            self._arm.grip(closed)

    def recover(self) -> None:
        self._arming.wait()
        if not self._is_engaged:
            self.require_at_rest()  # Again, as the wait may have been long.
        self._arm.recover()
        self._require_fresh()
        if not self._arming.is_armed:  # Paused again meanwhile.
            return
        self._fault = self._repeated = self._resting = None
        self._is_holding = False
        if not self._is_engaged:
            self._is_engaged = True
            self._arm.use_gains(self._purpose)
        if self._correction is None:
            self._measure_offset()
        self.hold()

    def use_gains(self, purpose: Purpose) -> None:
        self._purpose = purpose
        if self._is_engaged:
            self.hold()
            self._arm.use_gains(purpose)
            self._correct_hold()

    def _correct_hold(self) -> None:
        """Resends a hold with the offset corrected, which the driver's own hold does not do."""
        if self._resting:
            self._arm.command(self._corrected(self._resting))

    def _measure_offset(self) -> None:
        """Measures how far from its target the arm comes to rest, by sending the measured pose.

        A wrong payload or calibration causes such an offset, which each action would add again.
        """
        seen = [start := self.read().pose]
        for _ in range(_MAX_SETTLE_STEPS):
            if not self._is_healthy:
                return
            self._send(start)
            time.sleep(_SETTLE_STEP_S)
            seen.append(pose := self.read().pose)
            off_m, off_rad = pose.distance_to(start)
            if off_m > self._workcell.leash_m or off_rad > self._workcell.leash_rad:
                self.hold()
                raise InputError(
                    f"told to stay where it is, the arm moved {off_m * 1e3:.0f} mm and "
                    f"{off_rad:.2f} rad. Its targets and its pose must be of one tool frame."
                )
            if len(seen) > _SETTLED_STEPS and _is_same(pose, seen[-1 - _SETTLED_STEPS]):
                break
        if self._is_healthy:
            self._correction = np.zeros(6) if _is_same(pose, start) else pose.offset_to(start)

    @property
    def _is_healthy(self) -> bool:
        return not (self._fault or self._state.fault) and self._state.is_finite()

    @property
    def _is_corrected(self) -> bool:
        return self._correction is not None and bool(self._correction.any())

    def _corrected(self, target: Pose) -> Pose:
        return target if self._correction is None else target.moved(self._correction)

    def _send(self, target: Pose) -> None:
        self._freshness.note_target(target)
        self._arm.command(self._corrected(target))

    def _read_once(self) -> ArmState:
        self._state = copy.deepcopy(self._arm.read())  # A driver may reuse its arrays.
        return self._state

    def _awaits_fresh_state(self, patience_s: float) -> bool:
        deadline_s = time.monotonic() + patience_s
        while True:
            is_late = time.monotonic() >= deadline_s  # Before the read, which may be delayed.
            if not self._freshness.is_overdue(state := self._read_once()) or state.fault:
                return True
            if is_late:
                return False
            time.sleep(_POLL_S)

    def _require_fresh(self) -> None:
        deadline_s = time.monotonic() + _MAX_STALE_WAIT_S
        while self._freshness.is_overdue(self._read_once()) or not self.state_is_fresh:
            if time.monotonic() > deadline_s:
                raise RobotRlError(
                    "the arm's state is still stale, so it stays held. Check its driver and its "
                    "connection, and run the command again."
                )
            time.sleep(_POLL_S)

    def _trip(self, fault: Fault) -> None:
        if self._fault is None:
            self._fault = fault
            self.hold()
            log(f"Fault: {fault.reason}.")


def _is_same(pose: Pose, other: Pose) -> bool:
    off_m, off_rad = pose.distance_to(other)
    return off_m < _SAME_M and off_rad < _SAME_RAD
