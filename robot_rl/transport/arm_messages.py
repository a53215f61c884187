"""What an actor says to the bridge, and to the twin behind it. Each request gets one reply."""

from dataclasses import dataclass

import numpy as np

from robot_rl.transport.messages import HandshakeError


@dataclass(frozen=True)
class Join:
    """Asks to be the one client that commands the arm. Answered by `Identity`."""

    rig: dict  # The parts of it in which actor and bridge must agree.
    limits: dict
    reference_xyzw: np.ndarray  # The orientation about which rotation is limited.
    needs_gripper: bool = False
    bridge_limits: dict | None = None  # As in the actor's rig. The bridge's may not be looser.


@dataclass(frozen=True)
class Probe:
    """Asks for the `Identity`, and changes nothing."""


@dataclass(frozen=True)
class Identity:
    rig: dict
    twin_address: str | None  # Where the twin shows its scene. None: the arm is real.


@dataclass(frozen=True)
class NotYet:
    """The same request may succeed later."""

    reason: str


@dataclass(frozen=True)
class Order:
    """Answered at once by a `Report`, even if carrying it out takes longer."""

    # One of read, command, move_by, hold, recover, resume, task_gains, reset_gains, home,
    # stop_homing, open, close and leave.
    verb: str
    numbers: np.ndarray | None = None  # A pose's seven, or an offset's six.


@dataclass(frozen=True)
class Report:
    state: np.ndarray | None  # As `ArmState.as_array` gives it. None before the first.
    state_is_fresh: bool
    fault: str | None
    fault_is_terminal: bool
    doing: str | None  # While a long order is under way.
    error: str | None  # Why the last long order failed.
    error_is_input: bool
    gripper_moving: bool
    gripper_error: str | None
    gripper_closed: bool = False
    gripper_opening: float | None = None  # None while the gripper does not report.


@dataclass(frozen=True)
class Look:
    """Asks the twin for its `World`, after placing whatever is given."""

    fixtures: np.ndarray | None = None
    loose: np.ndarray | None = None  # The positions of all that is no arm.


@dataclass(frozen=True)
class World:
    """The simulator's state: for scripted operators, labels and judging, never for a policy."""

    joints: np.ndarray
    fixtures: np.ndarray  # A row each: xyz and wxyz.
    scene: str = "peg_insert"


Request = Join | Probe | Order | Look
Reply = Identity | NotYet | HandshakeError | Report | World
