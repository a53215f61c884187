"""The actor's end of the link to the driver's process. It is an `Arm`, for `DirectArm` to wrap."""

import contextlib
import json
import socket
import subprocess
import sys
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState, Fault, GripperState, Purpose
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.trees import as_tree

_PACKET_BYTES, _START_S, _STDERR = 2**16, 60.0, 2


class DriverLink:
    real = True

    def __init__(self, rig: RigSettings) -> None:
        assert rig.franka
        self._settings, self.is_homing = rig.franka, False
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.driver", json.dumps(as_tree(rig))],
                stdin=theirs.fileno(),
                stdout=_STDERR,
                start_new_session=True,  # So that signals to the command's process group miss it.
            )
        self._failure: RobotRlError | None = None
        try:
            self.home = Pose.from_array(self._receive(_START_S)["home"])
        except RobotRlError as error:
            raise InputError(str(error)) from None

    def close(self) -> None:
        self._socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(self._settings.timeout_s)
        self.process.kill()
        self.process.wait()

    def read(self) -> ArmState:
        self._ask("read")
        pose, *vectors = np.split(np.array(self.report["state"]), [7, 10, 13, 16])
        fault, gripper = self.report["fault"], self.report["gripper"]
        return ArmState(
            Pose.from_array(pose),
            Twist(*vectors[:2]),
            Wrench(*vectors[2:]),
            fault and Fault(**fault),
            gripper and GripperState(**gripper),
        )

    def command(self, target: Pose) -> None:
        self._ask("command", target=target.as_array().tolist(), is_homing=self.is_homing)

    def hold(self) -> None:
        if not self._failure:  # With no driver, the robot has stopped itself.
            self._ask("hold")

    def grip(self, closed: bool) -> None:
        self._ask("grip", closed=bool(closed))

    def use_gains(self, purpose: Purpose) -> None:
        self._ask("use_gains", purpose=purpose)

    def recover(self) -> None:
        self._ask("recover")

    def _ask(self, do: str, **arguments: Any) -> None:
        if self._failure:
            raise self._failure
        with contextlib.suppress(ConnectionError):  # Its last packet may say why.
            self._socket.send(json.dumps({"do": do, **arguments}).encode())
        self.report = self._receive(self._settings.timeout_s)

    def _receive(self, within_s: float) -> dict[str, Any]:
        self._socket.settimeout(within_s)
        try:
            answer = json.loads(
                self._socket.recv(_PACKET_BYTES) or '{"error": "its driver has ended."}'
            )
        except OSError:
            answer = {"error": "its driver has ended, or hangs (rig.franka.timeout_s)."}
        if "error" in answer:
            self.process.kill()  # The robot stops itself once its packets stop.
            self.close()
            self._failure = RobotRlError(f"the Franka at {self._settings.host}: {answer['error']}")
            raise self._failure
        return answer
