"""The bridge's end of the watchdog process, through which every target goes."""

import contextlib
import json
import socket
import subprocess
import sys
import time
import uuid
from collections import deque

from robot_rl.controllers import watchdog
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.core.errors import RobotRlError

WATCHDOG_NODE = "robot_rl_watchdog"
_GRACE_S = 0.02  # So that a live bridge acts before the watchdog, and names the cause.
_EXIT_S = 20.0


class WatchdogProcess:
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
                timeout_s=robot.bridge.watchdog_s + _GRACE_S,
            )
        )
        with theirs:  # In its own session, so that signals to the bridge's group miss it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", watchdog.__name__],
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
