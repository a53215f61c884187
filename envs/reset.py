"""Runs a task's reset script. If it fails it tries again, and then asks for help."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.controllers.safety import SafeArms
from robot_rl.core.actions import ARM_NAMES
from robot_rl.core.episode import Direction
from robot_rl.core.errors import InputError, Interrupted, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.core.protocols import Arm, Clock, Homing, Purpose, SceneControl
from robot_rl.envs.reset_moves import Mover, StepFailed
from robot_rl.settings.schema.reset import ResetStep
from robot_rl.settings.schema.task import TaskArm, TaskSettings

_MAX_INTERRUPTIONS = 5  # By faults of the rig itself, which the operator's help would not fix.
_SETTLE_S = 0.2
# Beyond the task's own limits. A tool that points down, written wxyz, is 120 degrees off or more.
# The limit for a real arm is tighter, since the operator can turn it by hand first.
_MAX_REAL_TURN_RAD, _MAX_SIM_TURN_RAD = math.radians(45), math.radians(100)


@dataclass(frozen=True)
class Surroundings:
    """What a reset needs beside the arms."""

    scene: SceneControl | None = None
    ask_person: Callable[[str], None] | None = None  # Blocks until the operator has helped.
    is_paused: Callable[[], bool] = lambda: False
    home_every_episodes: int | None = None
    shows_success: Callable[[], bool | None] = lambda: None
    recover_cameras: Callable[[], None] = lambda: None


class ResetScript:
    def __init__(
        self,
        task: TaskSettings,
        rig_arms: Sequence[Arm],
        arms: SafeArms,
        clock: Clock,
        around: Surroundings,
    ) -> None:
        self._task, self._rig_arms, self._arms, self._around = task, rig_arms, arms, around
        self._mover = Mover(task, arms, clock)
        retracts = [ResetStep("retract", ARM_NAMES[arm]) for arm in task.layout.arms]
        self._steps = list(task.reset.script or retracts)
        if ResetStep("start") not in self._steps:
            self._steps.append(ResetStep("start"))
        self._resets_since_homing, self._has_moved = 0, False
        self.helped = False  # Whether the latest reset needed help.

    def run(
        self, direction: Direction, rng: np.random.Generator, then: Callable[[], None], is_new: bool
    ) -> None:
        """Runs the script, with retries, and calls `then`. If that is interrupted, it starts over.

        With `is_new`, a simulated scene is laid out first, which does not count as help.
        """
        self.helped, has_asked = False, False
        failures = interruptions = 0
        while True:
            try:
                if is_new and self._around.scene:
                    self._around.scene.reset_by_hand(rng)
                is_new = False
                self._check_orientation()
                self.run_once(direction, rng)
                return then()
            except (Interrupted, StepFailed) as trouble:
                fault = self._arms.fault
                if isinstance(trouble, Interrupted) and not (fault and fault.terminal):
                    if (interruptions := interruptions + 1) == _MAX_INTERRUPTIONS:
                        raise
                elif (failures := failures + 1) > self._task.reset.retries:
                    # A person can try another fix. The simulated manual reset cannot.
                    if has_asked and self._around.scene:
                        raise _gave_up(trouble) from None
                    self._ask(trouble, rng, free_arms=True)
                    failures, has_asked = 0, True

    def run_once(self, direction: Direction, rng: np.random.Generator) -> None:
        self._direction, self._rng, self._has_started = direction, rng, False
        self._around.recover_cameras()
        for arm in self._rig_arms:
            arm.recover()
        self._check_orientation()  # The arm may have reported nothing, or been moved, until now.
        self._use_gains("reset")
        self._arms.recover()
        self._has_moved = True
        for index, step in enumerate(self._steps):
            if step.if_holding is None or self._is_holding(ARM_NAMES.index(step.if_holding)):
                is_own = index < len(self._task.reset.script or ())
                self._take(step, f"{step.do} (task.reset.script[{index}])" if is_own else step.do)
        if (scene := self._around.scene) and not scene.is_ready_to_start():
            self._ask(StepFailed("the object is out of place."), rng)
        self._use_gains("wrench" if self._task.wrench else "task")

    def _check_orientation(self) -> None:
        if self._has_moved:
            return
        for arm, own in zip(self._rig_arms, self._task.arms, strict=True):
            if not (state := arm.read()).fault:
                _require_near_start(own, state.pose.rotation, is_real=not self._around.scene)

    def _take(self, step: ResetStep, what: str) -> None:
        mover, arm, rng = self._mover, ARM_NAMES.index(step.arm or "first"), self._rng
        match step:
            case ResetStep(do="retract"):
                mover.retract(arm, what)
            case ResetStep(do="move", to_m=tuple(to_m)):
                quaternion = step.quaternion_xyzw or self._task.arms[arm].reset.quaternion_xyzw
                mover.move({arm: Pose.from_array(to_m + quaternion)}, what)
            case ResetStep(do="move_by"):
                mover.move_by(arm, np.array(step.by_m), what)
            case ResetStep(do="guarded_move", until_n=float(until_n)):
                mover.move_until(arm, np.array(step.by_m), until_n, what)
            case ResetStep(do="random_offset"):
                shift_m = rng.uniform(-1, 1, 3) * np.array(step.spread_m)
                mover.move_by(arm, shift_m, what, rng.uniform(-1, 1) * (step.spread_rad or 0))
            case ResetStep(do="start"):
                self._go_to_start()
            case ResetStep(do="open" | "close"):
                mover.grip(arm, step.do == "close", what)
            case ResetStep(do="gains", use="task" | "reset" as purpose):
                self._use_gains(purpose)
            case ResetStep(do="wait", time_s=float(time_s)):
                mover.wait(time_s)
            case ResetStep(do="check"):
                self._arms.hold()
                if self._around.shows_success() not in (None, step.expect == "success"):
                    raise StepFailed(f"the reset's {what} did not see {step.expect}.")
            case ResetStep(do="ask"):
                self._ask(StepFailed(str(step.text)), rng)

    def _go_to_start(self) -> None:
        if not self._has_started:  # The tools are clear by now.
            self._has_started = True
            self._home_if_due()
            if self._around.scene:
                self._around.scene.shuffle(self._rng)
        for index, waypoint in enumerate(self._task.reset.waypoints or ()):
            self._mover.move({0: Pose.from_array(waypoint)}, f"reach waypoints[{index}]")
        goals = {}
        for arm, nominal in enumerate(self._task.starts(self._direction)):
            shift_m = self._rng.uniform(-1, 1, 3) * nominal.spread_m
            goals[arm] = Pose(nominal.position_m + shift_m, nominal.start.rotation)
        self._mover.move(goals, "reach the start")

    def _home_if_due(self) -> None:
        """Homes the joints every so many resets, since the elbow drifts under impedance control."""
        self._resets_since_homing += 1
        every = self._around.home_every_episodes
        if every and self._resets_since_homing > every:
            for index, arm in enumerate(self._rig_arms):
                assert isinstance(arm, Homing)
                self._mover.home(index, arm, self._around.is_paused)
            self._use_gains("reset")
            self._resets_since_homing = 1

    def _ask(
        self, trouble: RobotRlError, rng: np.random.Generator, free_arms: bool = False
    ) -> None:
        self._arms.hold()
        if scene := self._around.scene:
            if free_arms:
                log(f"A simulated manual reset helps: {trouble}")
            scene.reset_by_hand(rng, free_arms)
            if not free_arms:
                self._mover.wait(_SETTLE_S)
        elif self._around.ask_person:
            self._around.ask_person(str(trouble))
        else:
            raise _gave_up(trouble) from None
        self.helped = True

    def _is_holding(self, arm: int) -> bool:
        if (gripper := self._mover.gripper(arm)).moving:
            self._mover.grip(arm, gripper.closed, "finish the gripper's move")
        return self._mover.gripper(arm).is_holding

    def _use_gains(self, purpose: Purpose) -> None:
        self._arms.hold()  # All of them, since switching one may take a while.
        for arm in self._rig_arms:
            arm.use_gains(purpose)


def _gave_up(trouble: RobotRlError) -> RobotRlError:
    return RobotRlError(f"{str(trouble).rstrip('.')}. Put that right, and run the command again.")


def _require_near_start(arm: TaskArm, tool: Rotation, is_real: bool) -> None:
    """Catches a wrong start orientation before the first reset turns the tool to it."""
    given = arm.reset.quaternion_xyzw
    turn_rad = (arm.reset.start.rotation.inv() * tool).as_rotvec()
    excess_rad = np.maximum(0, np.abs(turn_rad) - arm.limits.rotation_rad)
    angle_rad = float(np.linalg.norm(turn_rad))
    is_far = np.linalg.norm(excess_rad) > _MAX_REAL_TURN_RAD
    if angle_rad <= _MAX_SIM_TURN_RAD and not (is_real and is_far):
        return
    reordered = [*given[1:], given[0]]
    if (Rotation.from_quat(reordered).inv() * tool).magnitude() < angle_rad / 2:
        advice = f"If you wrote it with w first, it should be {reordered}."
    else:
        advice = "Correct it: the order is x, y, z, w, and [1, 0, 0, 0] points straight down."
    if is_real:
        advice += " If it is right, turn the tool near to it first, by hand or with teach."
    now = (tool.as_quat().round(3) + 0).tolist()
    raise InputError(
        f"the start orientation {arm.key}.reset.quaternion_xyzw, {list(given)}, is "
        f"{math.degrees(angle_rad):.0f} degrees from the tool's, {now}. Nothing has moved. {advice}"
    )
