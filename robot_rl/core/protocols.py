"""What the robot environment and the control loop ask of a rig, a reward and an operator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from robot_rl.core.episode import Direction, End, Observation, Source
from robot_rl.core.geometry import Pose, Twist, Wrench

Purpose = Literal["task", "reset", "wrench"]  # What the arm is moving for. Each has its own gains.
EMPTY_OPENING, _UNMOVED_OPENING = 0.03, 0.97


@dataclass(frozen=True)
class Fault:
    reason: str
    terminal: bool = False  # The motion caused it, as with a force limit or a reflex.


@dataclass(frozen=True)
class GripperState:
    opening: float  # The gap, as a fraction of the widest.
    closed: bool  # It was last told to close.
    moving: bool

    @property
    def is_holding(self) -> bool:
        """It has closed, and something keeps the fingers apart."""
        return self.closed and not self.moving and EMPTY_OPENING < self.opening < _UNMOVED_OPENING


@dataclass(frozen=True, eq=False)
class ArmState:
    pose: Pose  # Of the tool, in the base frame.
    twist: Twist  # Along the tool's axes.
    wrench: Wrench  # Along the tool's axes. What the robot exerts is positive, as on a Franka.
    fault: Fault | None = None  # While there is one, the arm holds and ignores targets.
    gripper: GripperState | None = None  # None if there is none, or it does not report.

    def as_array(self) -> np.ndarray:
        """The pose's 7 numbers, the twist's 6 and the wrench's 6."""
        vectors = [*vars(self.twist).values(), *vars(self.wrench).values()]
        return np.concatenate([self.pose.as_array(), *vectors])

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.as_array()).all())


class Drive(Protocol):
    """The calls of a control step. None of them waits for motion."""

    def read(self) -> ArmState: ...

    def command(self, target: Pose) -> None: ...

    def hold(self) -> None:
        """Makes the measured pose the target. Until the next command, it stays that one pose."""


@runtime_checkable
class Gripping(Protocol):
    def grip(self, closed: bool) -> None:
        """Closes or opens the gripper, without waiting for it."""


@runtime_checkable
class Exerting(Protocol):
    def exert(self, wrench: np.ndarray) -> None:
        """Pushes along the tool's axes, through a `WrenchLimiter` of its own. A hold ends it."""


@runtime_checkable
class Stiff(Protocol):
    """Position servos. Steps from their measured pose would add up their sag and backlash."""

    setpoint: Pose  # The last target, as far as the joints can reach it.


@runtime_checkable
class Direct(Protocol):
    """An arm with no bridge, which asks for arming at the command's own terminal."""

    @property
    def awaits_arming(self) -> bool: ...

    @property
    def state_is_fresh(self) -> bool: ...

    def require_at_rest(self) -> None: ...


@runtime_checkable
class Homing(Protocol):
    def home(self, must_stop: Callable[[], bool]) -> None:
        """Returns once the joints are in the rig's home posture.

        It asks `must_stop` many times a second. True ends it with `Interrupted`.
        """


class Arm(Drive, Protocol):
    """An arm under Cartesian impedance control."""

    real: bool  # False only for a simulation.

    def recover(self) -> None:
        """Returns once the arm will follow targets, be it at the start or after a fault."""

    def use_gains(self, purpose: Purpose) -> None:
        """Compliant for the task, or stiff for a reset. The arm holds meanwhile."""


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: np.ndarray  # RGB, uint8, height x width x 3.
    time_s: float  # Of capture, on the rig's clock.
    uncropped: bytes | None = None  # The whole frame as an image file, if it was asked for.


class Camera(Protocol):
    def read(self) -> Frame:
        """The newest frame, without waiting. Raises `Interrupted` if it is stale."""

    def recover(self) -> None:
        """Returns once fresh frames arrive."""


class Clock(Protocol):
    def wait_for_cycle(self) -> None:
        """Returns when the next command is due."""

    def wait_for_sensors(self) -> None:
        """Called after that command. Returns when the sensors are to be read."""


class SceneControl(Protocol):
    """The simulated world around the arm. A real rig has none."""

    def restart(self) -> None:
        """Starts the simulation afresh, so that a seed decides all that follows."""

    def shuffle(self, rng: np.random.Generator) -> None:
        """Places the fixtures anew. Called once the tool is clear of them."""

    def set_direction(self, direction: Direction) -> None:
        """Says which way the next episode goes."""

    def is_ready_to_start(self) -> bool:
        """Whether the scene is fit for an episode to begin."""

    def reset_by_hand(self, rng: np.random.Generator, free_arms: bool = False) -> None:
        """Simulates a person who resets the scene by hand."""


class Reward(Protocol):
    def begin_episode(self) -> None: ...

    def succeeded(self, observation: Observation) -> bool:
        """Called once a step, in order."""

    def shows_success(self, observation: Observation) -> bool | None:
        """Whether one frame shows success, for a reset's check. None if it cannot tell."""


@dataclass(frozen=True, eq=False)
class OperatorInput:
    action: np.ndarray | None = None  # None leaves control with the policy.
    end: End | None = None  # Ends the episode: after `action`, or with none, at once.


class Operator(Protocol):
    source: Source

    def begin_episode(self) -> None: ...

    def act(self, observation: Observation) -> OperatorInput:
        """Called at the start of a control cycle, so that what it returns is executed at once."""


class ActionSource(Protocol):
    """What the control loop needs of a policy."""

    version: int

    def act(self, observation: Observation) -> np.ndarray: ...


@runtime_checkable
class Correcting(Protocol):
    """A policy that may correct a frozen base policy."""

    base_action: np.ndarray | None  # In the last `act`. None if there is no base policy.

    def replan(self) -> None:
        """Called after a step that an operator took."""
