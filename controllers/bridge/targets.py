"""The bridge's only sender of targets. They reach the controller through the watchdog process."""

import contextlib
import json
import socket
import subprocess
import sys
import time
import uuid
from collections import deque

import numpy as np

from robot_rl.controllers import watchdog
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.ros_conversions import floats
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState

WATCHDOG_NODE = "robot_rl_watchdog"
# As with `-P -m`, which Humble's Python lacks: nothing is imported from the current folder.
_RUN_WATCHDOG = (
    f"import sys; sys.path = [p for p in sys.path if p]; import {watchdog.__name__} as w; w.main()"
)
_GRACE_S = 0.02  # So that a live bridge acts before the watchdog, and names the cause.
_EXIT_S = 20.0


class Targets:
    """A `Drive`. It sends nothing until `start` says that the tool frames were checked."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.watchdog = WatchdogProcess(robot)
        self.is_started = self._moves_posture = self.is_exerting = False
        self.holding = True

    def replace_failed_watchdog(self) -> None:
        if self.watchdog.has_failed():
            self.watchdog.close()
            self.watchdog, self.is_started = WatchdogProcess(self._robot), False

    def start(self, *, with_posture: bool = False) -> None:
        """Starts sending, with a hold at the measured pose that replaces any earlier hold."""
        self.is_started, self.holding = True, False
        self._moves_posture = with_posture and self._robot.franka is not None
        self.hold()

    def read(self) -> ArmState:
        return self._robot.state()

    def command(self, target: Pose, posture_rad: np.ndarray | None = None) -> None:
        """Sends a target, and optionally a joint posture for the controller's nullspace."""
        self._send(target, posture_rad, is_hold=False)

    def feed_forward(self, target: Pose, wrench: np.ndarray) -> None:
        """Sends a target with a wrench along the base's axes. Any other target zeroes that."""
        self._send(target, None, is_hold=False, wrench=floats(wrench))

    def hold(self) -> None:
        if not self.holding:
            self._robot.readings.refresh()  # The last reading is old if the bridge was frozen.
            posture_rad = self._robot.readings.joints_rad if self._moves_posture else None
            self._send(self.read().pose, posture_rad, is_hold=True)

    def settle(self, posture_rad: np.ndarray) -> None:
        """Holds at the measured pose with this posture, which later holds keep."""
        self._send(self.read().pose, posture_rad, is_hold=True)

    def _send(
        self,
        target: Pose,
        posture_rad: np.ndarray | None,
        is_hold: bool,
        wrench: list[float] | None = None,
    ) -> None:
        if not self.is_started:
            return
        readings, has_posture = self._robot.readings, posture_rad is not None
        packet = watchdog.Target(
            floats(readings.model_offset.for_controller(target).as_array()),
            is_hold,
            None if posture_rad is None else floats(posture_rad),
            floats(readings.joints_rad) if has_posture else None,
            wrench,
        )
        self.watchdog.send(packet)
        self.holding, self._moves_posture = is_hold, has_posture and not is_hold
        self.is_exerting = wrench is not None


class WatchdogProcess:
    """The bridge's end of the watchdog process, through which every target goes."""

    def __init__(self, robot: Robot) -> None:
        ros, self._reply_s = robot.ros, robot.bridge.diagnosis_s
        self.node_name = f"{WATCHDOG_NODE}_{uuid.uuid4().hex[:8]}"
        self._is_ready = False
        self._unanswered_at_s: deque[float] = deque()
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        self.send(
            watchdog.Setup(
                network=vars(ros.network),
                node_name=self.node_name,
                base_frame=ros.base_frame,
                target_topic=ros.controller.target_topic,
                pose_topic=ros.controller.pose_topic,
                posture_topic=ros.franka.homing.posture_topic if ros.franka else None,
                wrench_topic=robot.rig.wrench_topic,
                timeout_s=robot.bridge.watchdog_s + _GRACE_S,
            )
        )
        with theirs:  # In its own session, so that signals to the bridge's group miss it.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _RUN_WATCHDOG],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def send(self, packet: watchdog.Setup | watchdog.Target) -> None:
        """Sends without blocking. `has_failed` detects a packet that was lost."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            self._socket.send(json.dumps(vars(packet)).encode())
        self._unanswered_at_s.append(time.monotonic())

    def has_failed(self) -> bool:
        """Whether the process died or hangs. A hung one is killed, lest it send old targets."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while self._socket.recv(1):
                self._unanswered_at_s.popleft()
                self._is_ready = True
        waiting = self._unanswered_at_s
        if self._is_ready and waiting and time.monotonic() - waiting[0] > self._reply_s:
            self._process.kill()
            return True
        return self._process.poll() is not None

    def require_ready(self) -> None:
        if self.has_failed() or not self._is_ready:
            raise RobotRlError(
                "the bridge's watchdog process has not reached the controller. Look for its error "
                "at the bridge's terminal, and start the bridge again."
            )

    def close(self) -> None:
        self._socket.close()
        try:
            self._process.wait(_EXIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
