"""The safety limits that every target passes on its way to an arm.

The leash (`leash_m`, `leash_rad`) is the maximum distance from a target to the measured pose.
"""

import abc
import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import ARM_NAMES
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose, Twist
from robot_rl.core.protocols import ArmState, Drive, Exerting, Fault, Gripping, Stiff
from robot_rl.settings.schema.rig import CellLimits
from robot_rl.settings.schema.task import LimitSettings
from robot_rl.settings.schema.wrench import WrenchLimits

_HALF_TURN_FADE_RAD = 0.5
_OVERSPEED = 2.0


class Guarded(abc.ABC):
    """An arm that applies the same limits itself, in a `SafeArm` nearer to the robot.

    It is sent an offset and not a target. A target is computed from the measured pose, and each
    millisecond of that pose's age would shorten the step by a third of a percent.
    """

    @abc.abstractmethod
    def move_by(self, offset: np.ndarray) -> None: ...


class SafeArm:
    """An arm whose targets stay in the workspace and near the measured pose.

    Too much force, or the arm's own fault, latches `fault`: the arm holds one pose until
    `recover` is called.
    """

    def __init__(self, arm: Drive, limits: LimitSettings, reference: Rotation) -> None:
        self._arm = arm
        self._limits = limits
        self._reference = reference
        self._allowed_force_n = limits.force_n
        self.fault: Fault | None = None

    def read(self) -> ArmState:
        state = self._arm.read()
        if not state.is_finite():
            raise RobotRlError("the arm reports a state that is not finite.")
        if state.fault:
            self.trip(state.fault)
        force_n = float(np.linalg.norm(state.wrench.force_n))
        if force_n <= self._limits.force_n:
            self._allowed_force_n = self._limits.force_n
        elif force_n > self._allowed_force_n:
            reason = f"a force of {force_n:.1f} N passed the limit of {self._limits.force_n:g} N"
            self.trip(Fault(reason, terminal=True))
        return state

    def command(self, target: Pose) -> None:
        self._send(target, self.read().pose)

    def move_by(self, offset: np.ndarray) -> None:
        """Moves the target by `offset` from its `origin`, along the tool's axes."""
        if not isinstance(self._arm, Guarded):
            measured = self.read().pose
            self._send(self.origin(measured).moved(offset), measured)
        elif self.fault is None:
            self._arm.move_by(offset)

    def origin(self, measured: Pose) -> Pose:
        """Where a step begins."""
        return self._arm.setpoint if isinstance(self._arm, Stiff) else measured

    def exert(self, wrench: np.ndarray) -> None:
        assert isinstance(self._arm, Exerting)
        if self.fault is None:
            self._arm.exert(wrench)

    def grip(self, closed: bool) -> None:
        assert isinstance(self._arm, Gripping)
        if self.fault is None:
            self._arm.grip(closed)

    def hold(self) -> None:
        self._arm.hold()

    def trip(self, fault: Fault) -> None:
        """Latches a fault and holds the arm. A later fault does not replace the first."""
        if self.fault is None:
            self.fault = fault
            self._arm.hold()

    def recover(self) -> None:
        """Clears the fault. A force still over the limit is tolerated unless it grows."""
        force_n = float(np.linalg.norm(self._arm.read().wrench.force_n))
        self._allowed_force_n = max(self._limits.force_n, force_n)
        self.fault = None

    def clip(self, target: Pose) -> Pose:
        """Returns `target` clipped to the workspace."""
        return Pose(
            np.clip(target.position_m, self._limits.low_m, self._limits.high_m),
            clip_rotation(target.rotation, self._reference, np.array(self._limits.rotation_rad)),
        )

    def _send(self, target: Pose, measured: Pose) -> None:
        require_finite(target, self.hold)
        if self.fault is None:
            # The leash comes last, so an arm outside the workspace returns without a jump.
            limits = self._limits
            self._arm.command(measured.towards(self.clip(target), limits.leash_m, limits.leash_rad))


class SafeArms(tuple[SafeArm, ...]):
    """The arms of a workcell, each within its own limits. A fault in one holds them all."""

    @property
    def fault(self) -> Fault | None:
        return next((arm.fault for arm in self if arm.fault), None)

    def read(self) -> list[ArmState]:
        states = [arm.read() for arm in self]
        self._spread_fault()
        return states

    def move_by(self, offsets: np.ndarray) -> None:
        """Moves each arm by its row of `offsets`."""
        self._each(SafeArm.move_by, offsets)

    def exert(self, wrenches: np.ndarray) -> None:
        self._each(SafeArm.exert, wrenches)

    def hold(self) -> None:
        for arm in self:
            arm.hold()

    def recover(self) -> None:
        for arm in self:
            arm.recover()

    def _each(self, command: Callable[[SafeArm, np.ndarray], None], rows: np.ndarray) -> None:
        if len(self) > 1:  # Read first, so that no arm moves after another has tripped.
            self.read()
        for arm, row in zip(self, rows, strict=True):
            command(arm, row)
            self._spread_fault()

    def _spread_fault(self) -> None:
        faults = [arm.fault for arm in self]
        if any(faults) and not all(faults):
            name, fault = next((n, f) for n, f in zip(ARM_NAMES, faults, strict=True) if f)
            named = Fault(f"{fault.reason} (the {name} arm)", fault.terminal)
            for arm in self:
                arm.trip(named)
                arm.fault = named


def require_finite(target: Pose, hold: Callable[[], None]) -> None:
    if not np.isfinite(target.as_array()).all():
        hold()
        raise RobotRlError("a target that is not finite was refused; the arm holds.")


def require_in_workcell(pose: Pose, workcell: CellLimits) -> None:
    if not np.all((workcell.low_m <= pose.position_m) & (pose.position_m <= workcell.high_m)):
        raise InputError(
            f"the tool is at {pose.position_m.round(3).tolist()} m, outside rig.limits. Bring it "
            "inside, or correct the limits."
        )


def overspeed(twist: Twist, limits: CellLimits | WrenchLimits) -> Fault | None:
    for velocity, limit, unit in (
        (twist.linear_m_s, limits.speed_m_s, "m/s"),
        (twist.angular_rad_s, limits.speed_rad_s, "rad/s"),
    ):
        if (speed := math.hypot(*velocity)) > _OVERSPEED * limit:
            reason = f"a speed of {speed:.2f} {unit} is far over the limit of {limit:g} {unit}"
            return Fault(reason, terminal=True)
    return None


def clip_rotation(rotation: Rotation, reference: Rotation, limit_rad: np.ndarray) -> Rotation:
    """Bounds the turn away from `reference` about each of its axes."""
    turn_rad = (reference.inv() * rotation).as_rotvec()
    # A rotation vector flips its sign at a half turn. Fading to the reference there avoids a jump.
    fade = min(1.0, (np.pi - float(np.linalg.norm(turn_rad))) / _HALF_TURN_FADE_RAD)
    return reference * Rotation.from_rotvec(fade * np.clip(turn_rad, -limit_rad, limit_rad))
