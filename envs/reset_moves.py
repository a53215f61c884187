"""The motions of a reset. They go through the same limits as the policy, and check their result."""

import math
from collections.abc import Callable, Container, Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.safety import SafeArms
from robot_rl.core.errors import Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState, Clock, GripperState, Homing
from robot_rl.settings.schema.task import TaskSettings

_Z = np.array([0.0, 0, 1])
_RETRACT_SLACK = 0.2  # The fraction of the retract that may remain when the next move begins.
_GUARDED_M_S, _GUARDED_SETTLE_S = 0.03, 1.0
_MIN_OPEN, _MAX_CLOSED = 0.8, 0.97


class StepFailed(RobotRlError):
    """A step of a reset did not have its result. The arms hold."""


class Mover:
    """Moves the arms for a reset. Each `what` completes the message "the reset could not ..."."""

    def __init__(self, task: TaskSettings, arms: SafeArms, clock: Clock) -> None:
        self._task, self._settings, self._arms, self._clock = task, task.reset, arms, clock
        self._resting: list[Pose] = []

    def move(
        self, goals: Mapping[int, Pose], what: str, tolerances: tuple[float, float] | None = None
    ) -> None:
        """Moves the given arms to their goals, and returns once they have arrived."""
        settings, period_s = self._settings, self._task.period_s
        tolerance_m, tolerance_rad = tolerances or (settings.tolerance_m, settings.tolerance_rad)
        strides = settings.speed_m_s * period_s, settings.speed_rad_s * period_s
        waypoints = {arm: self._arms[arm].read().pose for arm in goals}
        for _ in self._steps(settings.timeout_s):
            waypoints = {arm: waypoints[arm].towards(goals[arm], *strides) for arm in goals}
            states = self._step(waypoints, what)
            left_m, left_rad = np.max([states[a].pose.distance_to(goals[a]) for a in goals], axis=0)
            if left_m <= tolerance_m and left_rad <= tolerance_rad:
                return
        raise self._failed(
            f"{what} in {settings.timeout_s:g} s",
            f"the tool is still {left_m * 1e3:.0f} mm and {left_rad:.2f} rad away",
        )

    def move_by(self, arm: int, by_m: np.ndarray, what: str, yaw_rad: float = 0) -> None:
        """Moves along the base's axes, as far as the workspace allows."""
        pose = self._arms[arm].read().pose
        goal = Pose(pose.position_m + by_m, pose.rotation * Rotation.from_rotvec(yaw_rad * _Z))
        self.move({arm: self._arms[arm].clip(goal)}, what)

    def retract(self, arm: int, what: str) -> None:
        """Backs out along the start pose's z axis, so that a part leaves its fixture straight.

        Any tilt is undone on the way: a tilted part wedges, and pulling only tightens it.
        """
        retract_m, pose = self._settings.retract_m, self._arms[arm].read().pose
        inwards = self._task.arms[arm].reset.start.rotation.apply(_Z)
        levelling, _ = Rotation.align_vectors(inwards, pose.rotation.apply(_Z))
        goal = Pose(pose.position_m - retract_m * inwards, levelling * pose.rotation)
        self.move({arm: self._arms[arm].clip(goal)}, what, (_RETRACT_SLACK * retract_m, math.pi))

    def move_until(self, arm: int, by_m: np.ndarray, force_n: float, what: str) -> None:
        """Moves slowly until the force along the way has risen by `force_n`."""
        first, length_m = self._arms[arm].read(), float(np.linalg.norm(by_m))
        waypoint, goal = first.pose, Pose(first.pose.position_m + by_m, first.pose.rotation)
        speed_m_s = min(_GUARDED_M_S, self._settings.speed_m_s)

        def push_n(state: ArmState) -> float:
            return state.pose.rotation.apply(state.wrench.force_n) @ by_m / length_m

        for _ in self._steps(length_m / speed_m_s + _GUARDED_SETTLE_S):
            waypoint = waypoint.towards(goal, speed_m_s * self._task.period_s, 0)
            if push_n(self._step({arm: waypoint}, what)[arm]) - push_n(first) >= force_n:
                return self._arms.hold()
        raise self._failed(what, f"it met nothing that resists with {force_n:g} N")

    def gripper(self, arm: int) -> GripperState:
        if (gripper := self._arms[arm].read().gripper) is None:  # It may hold something.
            self._arms.hold()
            raise Interrupted("the gripper does not report its state. The arm holds.")
        return gripper

    def grip(self, arm: int, closed: bool, what: str) -> None:
        if _is_at(self.gripper(arm), closed):
            return
        self.wait(self._task.period_s)  # So that a pause takes effect first.
        self._arms[arm].grip(closed)
        for _ in self._steps(self._settings.timeout_s):
            self._step({}, what)
            if _is_at(gripper := self.gripper(arm), closed):
                return
            if not gripper.moving:
                raise self._failed(what, f"the gripper stopped {gripper.opening:.0%} open")
        raise self._failed(what, f"the gripper still moves after {self._settings.timeout_s:g} s")

    def home(self, arm: int, homing: Homing, is_paused: Callable[[], bool]) -> None:
        def must_stop() -> bool:
            self._arms.read()
            self._rest_all_but({arm})
            return bool(self._arms.fault or is_paused())

        self.wait(self._task.period_s)  # So that a pause takes effect first.
        self._arms[arm].hold()
        try:
            homing.home(must_stop)
        except Interrupted:
            self._arms.hold()
            self._clock.wait_for_cycle()  # Blocks while paused.
            raise
        except RobotRlError as error:
            raise self._failed("home the joints", str(error).rstrip(".")) from None
        self._arms.hold()

    def wait(self, duration_s: float) -> None:
        for _ in self._steps(duration_s):
            self._step({}, "wait")

    def _step(self, targets: Mapping[int, Pose], what: str) -> list[ArmState]:
        self._clock.wait_for_cycle()
        for arm, target in targets.items():
            self._arms[arm].command(target)
        self._rest_all_but(targets)
        self._clock.wait_for_sensors()
        states = self._arms.read()
        if fault := self._arms.fault:
            raise Interrupted(f"the reset could not {what}: {fault.reason}. The arm holds.")
        return states

    def _rest_all_but(self, busy: Container[int]) -> None:
        """Keeps the other arms still by sending targets, since a bridge disarms an idle arm."""
        for index, (arm, pose) in enumerate(zip(self._arms, self._resting, strict=True)):
            if index in busy:
                continue
            if pose.distance_to(arm.clip(pose))[0] > self._settings.tolerance_m:
                arm.hold()  # Outside its box, a target would pull it in.
            else:
                arm.command(pose)

    def _steps(self, duration_s: float) -> range:
        """Returns the control steps of a motion, and notes where the other arms should rest."""
        self._resting = [state.pose for state in self._arms.read()]
        return range(math.ceil(duration_s / self._task.period_s))

    def _failed(self, what: str, why: str) -> StepFailed:
        self._arms.hold()
        return StepFailed(f"the reset could not {what}: {why}. The arm holds.")


def _is_at(gripper: GripperState, closed: bool) -> bool:
    has_moved = gripper.opening < _MAX_CLOSED if closed else gripper.opening > _MIN_OPEN
    return gripper.closed == closed and has_moved and not gripper.moving
