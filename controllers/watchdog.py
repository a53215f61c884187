"""The process that publishes the bridge's targets, and holds the arm if the bridge fails.

The controller has no watchdog. It also drops every target while it lists two publishers, and it
lists a killed one for about 20 s. So a spare publisher could not help: the one that outlives the
bridge must be the only one. It reads JSON packets from a socket on stdin, and acknowledges each.
"""

import contextlib
import json
import math
import select
import signal
import socket
import time
from dataclasses import dataclass
from typing import Any

from robot_rl.settings.schema.ros import RosNetwork
from robot_rl.transport.ros import JOINTS, POSE, WRENCH, Latest, Publisher, ros_node

_PACKET_BYTES = 2**16
_POLL_S = 0.01
_WRENCH_TIMEOUT_S = 0.04  # The controller would keep a wrench for ever.
# Time for the last target to be sent again and taken. It is long where the hold depends on it.
_DELIVERY_S, _DELIVERY_AFTER_KILL_S = 0.3, 2.0


@dataclass(frozen=True)
class Setup:
    """The first packet. It is acknowledged once the controller has been discovered."""

    network: dict
    node_name: str
    base_frame: str
    target_topic: str
    pose_topic: str
    posture_topic: str | None
    wrench_topic: str | None
    timeout_s: float


@dataclass(frozen=True)
class Target:
    """Every packet after the first: a target to publish."""

    pose: list[float]  # xyz and xyzw, in the controller's model of the arm.
    is_hold: bool  # Any other target must be renewed within `timeout_s`.
    posture_rad: list[float] | None = None
    joints_rad: list[float] | None = None  # The measured joints, which a hold makes the posture.
    wrench: list[float] | None = None  # Feed-forward, along the base's axes. None is zero.


class Watchdog:
    def __init__(self, node: Any, setup: Setup, bridge: socket.socket) -> None:
        self._node, self._timeout_s, self._bridge = node, setup.timeout_s, bridge
        self._measured = Latest(node, POSE, setup.pose_topic)
        self._poses = Publisher(node, POSE, setup.target_topic, setup.base_frame, reliable=True)
        self._postures = self._wrenches = None
        if topic := setup.wrench_topic:
            self._wrenches = Publisher(node, WRENCH, topic, setup.base_frame, reliable=True)
        if topic := setup.posture_topic:
            self._postures = Publisher(node, JOINTS, topic, "", reliable=True)
        self._moving_to: Target | None = None

    def run(self) -> None:
        """Publishes targets until the bridge's end of the socket closes, and then holds the arm."""
        try:
            publishers = [self._poses, *filter(None, [self._wrenches])]
            while not (self._measured.poll() and all(each.is_heard for each in publishers)):
                if self._has_packet(_POLL_S):  # No packet is due yet, so the socket has closed.
                    return
            while packet := self._next_packet():
                self._publish(Target(**json.loads(packet)))
        finally:
            was_moving = self._moving_to is not None
            self._hold()
            time.sleep(_DELIVERY_AFTER_KILL_S if was_moving else _DELIVERY_S)

    def _next_packet(self) -> bytes:
        self._bridge.send(b".")
        is_exerting = self._moving_to and self._moving_to.wrench
        if not self._has_packet(_WRENCH_TIMEOUT_S if is_exerting else self._timeout_s):
            self._hold()
        # Again and again, since the controller drops it while it lists a killed watchdog.
        while self._wrenches and not self._has_packet(_WRENCH_TIMEOUT_S):
            self._publish_wrench(None)
        return self._bridge.recv(_PACKET_BYTES)

    def _has_packet(self, within_s: float) -> bool:
        return bool(select.select([self._bridge], [], [], within_s)[0])

    def _hold(self) -> None:
        if self._moving_to is None:
            return
        self._publish_wrench(None)  # Even if there is no pose to hold at.
        self._measured.poll()
        at, turn = self._measured.message.pose.position, self._measured.message.pose.orientation
        pose = [at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]
        if all(map(math.isfinite, pose)):  # The controller would accept even NaN.
            self._publish(Target(pose, is_hold=True, posture_rad=self._moving_to.joints_rad))

    def _publish(self, target: Target) -> None:
        self._publish_wrench(target.wrench)
        stamp = self._node.get_clock().now().to_msg()
        at, turn = self._poses.message.pose.position, self._poses.message.pose.orientation
        at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = target.pose
        self._poses.publish(stamp)
        if self._postures and target.posture_rad:
            self._postures.message.position = target.posture_rad
            self._postures.publish(stamp)
        self._moving_to = None if target.is_hold else target

    def _publish_wrench(self, wrench: list[float] | None) -> None:
        if self._wrenches:
            force, torque = (
                self._wrenches.message.wrench.force,
                self._wrenches.message.wrench.torque,
            )
            force.x, force.y, force.z, torque.x, torque.y, torque.z = wrench or [0.0] * 6
            self._wrenches.publish(self._node.get_clock().now().to_msg())


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # It must outlive the bridge.
        signal.signal(number, signal.SIG_IGN)
    with socket.socket(fileno=0) as bridge, contextlib.suppress(ConnectionError):
        setup = Setup(**json.loads(bridge.recv(_PACKET_BYTES)))
        with ros_node(RosNetwork(**setup.network), setup.node_name) as node:
            try:
                Watchdog(node, setup, bridge).run()
            finally:
                node.destroy_node()  # So that the controller hears the next bridge at once.
