"""An arm that the actor drives itself, with those of the bridge's checks that need no bridge."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from robot_rl.controllers.safety import overspeed
from robot_rl.controllers.serl_arm import SerlArm
from robot_rl.core import parts
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState, Fault
from robot_rl.core.rig_settings import Purpose, RigSettings


@contextlib.contextmanager
def connect(rig: RigSettings) -> Iterator["DirectArm"]:
    """Commands nothing."""
    arm = parts.build(rig.arm, "rig.arm", parts.ARM) if rig.arm else SerlArm(rig)
    try:
        yield DirectArm(arm, rig)
    finally:
        getattr(arm, "close", lambda: None)()


class DirectArm:
    """Keeps to the cell's speed. A `SafeArm` above it has the task's box, leash and force."""

    real = True

    def __init__(self, arm: Any, rig: RigSettings) -> None:
        assert rig.limits
        self._arm, self._cell, self._leash = arm, rig.limits, rig.leash_at_top_speed()
        self._fault: Fault | None = None
        if not isinstance(state := arm.read(), ArmState) or state.as_array().shape != (19,):
            raise InputError("rig.arm: read() must return an ArmState, with 3 numbers a vector.")
        self._state = state

    def require_at_rest(self) -> None:
        """Before the first motion, when the tool should be free and inside the cell."""
        state, cell = self.read(), self._cell
        position_m, force_n = state.pose.position_m, np.linalg.norm(state.wrench.force_n)
        if not np.all((cell.low_m <= position_m) & (position_m <= cell.high_m)):
            raise InputError(
                f"the tool is at {position_m.round(3).tolist()} m, outside rig.limits. Bring it "
                "inside, or correct the limits."
            )
        if not force_n <= cell.resting_force_n:
            raise InputError(
                f"the resting tool reports {force_n:.0f} N, over rig.limits.resting_force_n. Free "
                "the tool, or correct the robot's payload."
            )

    def read(self) -> ArmState:
        self._state = self._arm.read()
        if self._fault is None and (fault := overspeed(self._state.twist, self._cell)):
            self._fault = fault
            self._arm.hold()
        return dataclasses.replace(self._state, fault=self._state.fault or self._fault)

    def command(self, target: Pose) -> None:
        if not np.isfinite(target.as_array()).all():
            self.hold()
            raise RobotRlError("a target that is not finite was refused; the arm holds.")
        if self._fault is None:
            self._arm.command(self._state.pose.towards(target, *self._leash))

    def hold(self) -> None:
        self._arm.hold()

    def grip(self, closed: bool) -> None:
        self._arm.grip(closed)

    def recover(self) -> None:
        self._arm.recover()
        self._fault = None

    def use_gains(self, purpose: Purpose) -> None:
        self._arm.use_gains(purpose)
