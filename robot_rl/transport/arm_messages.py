"""An actor's requests to the bridge and to the ROS simulator. Each request gets one reply."""

from dataclasses import dataclass

import numpy as np

from robot_rl.transport.messages import HandshakeError


@dataclass(frozen=True)
class Join:
    """Asks to be the one client that commands the arm. Answered by `Identity`."""

    rig: dict  # The settings in which the actor and the bridge must agree.
    limits: dict
    reference_xyzw: np.ndarray  # The orientation about which rotation is limited.
    needs_gripper: bool
    bridge_limits: dict  # As in the actor's rig. The bridge's may not be looser.
    wrench_actions: dict | None  # Their `limits`, `axes`, `period_s` and `gains`.


@dataclass(frozen=True)
class Probe:
    """Asks for the `Identity`, and changes nothing."""


@dataclass(frozen=True)
class Identity:
    rig: dict
    sim_address: str | None  # Where the simulator answers a `SceneQuery`. None: a real arm.


@dataclass(frozen=True)
class NotYet:
    """A temporary refusal: the same request may succeed later."""

    reason: str


@dataclass(frozen=True)
class ArmCommand:
    """A command for the arm. It is answered at once by a `Report`, even if it takes longer."""

    # One of read, command, move_by, exert, hold, recover, resume, task_gains, reset_gains,
    # wrench_gains, home, stop_homing, open, close and leave.
    verb: str
    numbers: np.ndarray | None = None  # A pose's seven, or an offset's or a wrench's six.


@dataclass(frozen=True)
class Report:
    state: np.ndarray | None  # As `ArmState.as_array` gives it. None before the first.
    state_is_fresh: bool
    fault: str | None
    fault_is_terminal: bool
    doing: str | None  # Describes the long command that is running, if any.
    error: str | None  # Why the last long command failed.
    error_is_input: bool
    gripper_moving: bool
    gripper_error: str | None
    gripper_closed: bool
    gripper_opening: float | None  # None while the gripper does not report.


@dataclass(frozen=True)
class SceneQuery:
    """Asks the simulator for its `SceneState`, after placing the objects that are given."""

    fixtures: np.ndarray | None = None
    loose: np.ndarray | None = None  # The joint positions of everything but the arms.


@dataclass(frozen=True)
class SceneState:
    """The simulator's true state, for scripted operators and labels. A policy never sees it."""

    joints: np.ndarray
    fixtures: np.ndarray  # One row of xyz and wxyz for each fixture.
    scene: str
    velocities: np.ndarray


ArmRequest = Join | Probe | ArmCommand | SceneQuery
ArmReply = Identity | NotYet | HandshakeError | Report | SceneState
