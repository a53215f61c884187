"""Joining a ROS 2 graph, and reading the newest message of a topic."""

import atexit
import contextlib
import importlib
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from robot_rl.core.errors import InputError
from robot_rl.settings.schema.ros import RosNetwork

POSE, WRENCH = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/WrenchStamped"
JOINTS, IMAGE = "sensor_msgs/msg/JointState", "sensor_msgs/msg/Image"
_MAX_EXIT_S = 15
_PEER_VARIABLES = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")


def require_ros() -> None:
    try:
        importlib.import_module("rclpy")
    except ImportError as error:
        raise InputError(
            f"ROS 2 is not available to {sys.executable} ({error}). Install ROS 2 Jazzy, run "
            "`source /opt/ros/jazzy/setup.bash`, and use a venv of the Python that it was built "
            "for. rig=twin needs no ROS."
        ) from None


def avoid_shared_memory() -> None:
    """Keeps the nodes that this process and its children make later off shared memory.

    On Fast DDS's shared memory, a killed subscriber can block the publishers of its topics.
    """
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")


def interface(name: str) -> Any:
    """A message, service or action class, by a name such as geometry_msgs/msg/PoseStamped."""
    package, kind, type_name = name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.{kind}"), type_name)
    except (ImportError, AttributeError):
        raise InputError(
            f"the ROS interface {name} is missing. Install or update {package}, and source the "
            "setup.bash of its workspace."
        ) from None


@contextlib.contextmanager
def ros_node(network: RosNetwork, name: str) -> Iterator[Any]:
    """Yields an rclpy node. It leaves signals to the caller, which may have an arm to hold."""
    require_ros()
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    if network.localhost_only:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":  # It ignores the range.
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        for variable in _PEER_VARIABLES:  # They would reach other machines in spite of the range.
            os.environ.pop(variable, None)
    context = rclpy.Context()
    rclpy.init(
        args=[],
        context=context,
        domain_id=network.domain_id,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    try:
        yield rclpy.create_node(
            name,
            context=context,
            namespace=network.namespace,
            enable_rosout=False,
            start_parameter_services=False,
        )
    finally:
        context.try_shutdown()
        # Fast DDS can spin for ever in its exit handler, if a peer leaves at the same moment.
        atexit.register(signal.alarm, _MAX_EXIT_S)


def qos(*, reliable: bool, depth: int = 1) -> Any:
    """Makes a QoS profile. Best-effort subscribers and reliable publishers match any peer."""
    from rclpy.qos import QoSProfile, ReliabilityPolicy

    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=policy)


class Latest:
    """A subscription that is polled for its newest message.

    An executor would decode each message in Python, which a 1 kHz topic does not allow.
    """

    def __init__(
        self, node: Any, type_name: str, topic: str, *, reliable: bool = False, depth: int = 1
    ) -> None:
        """Subscribes. Up to `depth` messages can queue, and each `poll` takes the oldest."""
        from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
        from rclpy.subscription import SubscriptionEventCallbacks  # Humble has no event_handler.

        self._node, self.type_name, group = node, type_name, MutuallyExclusiveCallbackGroup()
        self._subscription = node.create_subscription(
            interface(type_name),
            topic,
            lambda message: None,
            qos(reliable=reliable, depth=depth),
            callback_group=group,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
        group.beginning_execution(self._subscription)  # Never ended, so that executors skip it.
        self.topic: str = self._subscription.topic_name
        self.message: Any = None
        self._arrived_at_s = -math.inf

    def poll(self) -> bool:
        """Takes a waiting message into `message`, and returns whether there was one."""
        with self._subscription.handle:
            taken = self._subscription.handle.take_message(self._subscription.msg_type, False)
        if taken is None:
            return False
        self.message, info = taken
        waited_s = max(0.0, (time.time_ns() - info["received_timestamp"]) / 1e9)
        # The message may have been queued long before this poll.
        self._arrived_at_s = time.monotonic() - waited_s
        return True

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    @property
    def age_s(self) -> float:
        """The time since `message` reached this machine. The sender's clock is not trusted."""
        return time.monotonic() - self._arrived_at_s


class Publisher:
    """A publisher with one stamped message, which is filled in anew for each `publish`."""

    def __init__(
        self, node: Any, type_name: str, topic: str, frame: str, *, reliable: bool = False
    ) -> None:
        self.message = interface(type_name)()
        self.message.header.frame_id = frame
        self._publisher = node.create_publisher(type(self.message), topic, qos(reliable=reliable))

    @property
    def is_heard(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def publish(self, stamp: Any) -> None:
        self.message.header.stamp = stamp
        self._publisher.publish(self.message)
