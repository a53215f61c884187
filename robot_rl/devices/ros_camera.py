"""A camera that is a sensor_msgs/Image topic."""

import os
import time
from typing import Any

import cv2
import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.devices.capture import Capture, Captures
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.settings.schema.ros import RosNetwork
from robot_rl.transport.ros import IMAGE, interface, qos, ros_node

_SILENCE_S = 0.25  # After this long without a message, the graph is looked at again.
# Channels, and the conversion to RGB.
_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}


def captures(settings: CameraSettings, network: RosNetwork | None) -> Captures:
    if network is None:
        raise InputError("driver ros needs rig.ros. Start from rig=ros2_twin, fr3 or ur.")
    if not settings.source:
        raise InputError("source is not set. Set it to an image topic.")
    if settings.exposure_us is not None:
        raise InputError(
            "a topic's exposure cannot be set from here. Set exposure_us to null, and fix the "
            "exposure in the camera's own node."
        )
    with ros_node(network, f"robot_rl_camera_{os.getpid()}") as node:
        yield from _listen(node, _resolve(node, settings.source))


def _resolve(node: Any, source: str) -> str:
    from rclpy.exceptions import InvalidTopicNameException
    from rclpy.expand_topic_name import expand_topic_name
    from rclpy.validate_full_topic_name import validate_full_topic_name

    try:
        topic = expand_topic_name(source, node.get_name(), node.get_namespace())
        validate_full_topic_name(topic)
    except (ValueError, InvalidTopicNameException):
        raise InputError(f"source '{source}' is not a ROS topic name.") from None
    return topic


def _listen(node: Any, topic: str) -> Captures:
    from rclpy.executors import SingleThreadedExecutor

    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    inbox: list[Any] = []
    subscription, reliable = None, None
    heard_at_s = time.monotonic()
    while True:
        executor.spin_once(timeout_sec=_SILENCE_S)
        if inbox:
            heard_at_s = time.monotonic()
            yield _decode(inbox.pop())
            continue
        if subscription is not None and time.monotonic() - heard_at_s < _SILENCE_S:
            continue
        if (offered := _offers_reliable(node, topic)) not in (None, reliable):
            if subscription is not None:
                node.destroy_subscription(subscription)
            reliable = offered
            profile = qos(reliable=bool(reliable))
            subscription = node.create_subscription(interface(IMAGE), topic, inbox.append, profile)
        yield f"nothing arrives on {topic}. Image topics: {_image_topics(node)}."


def _offers_reliable(node: Any, topic: str) -> bool | None:
    """Whether all publishers are reliable. Best effort loses an image with any one lost packet."""
    from rclpy.qos import ReliabilityPolicy

    offers = [
        publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        for publisher in node.get_publishers_info_by_topic(topic)
        if publisher.topic_type == IMAGE
    ]
    return all(offers) if offers else None


def _image_topics(node: Any) -> str:
    topics = node.get_topic_names_and_types()
    names = [name for name, types in topics if IMAGE in types and node.count_publishers(name)]
    return ", ".join(sorted(names)) or f"none in ROS domain {node.context.get_domain_id()}"


def _decode(image: Any) -> Capture:
    stamp_ns = image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
    if image.encoding not in _ENCODINGS:
        raise InputError(
            f"the encoding '{image.encoding}' is not supported. Publish {', '.join(_ENCODINGS)}."
        )
    channels, conversion = _ENCODINGS[image.encoding]
    row_bytes = image.width * channels
    if not (0 < row_bytes <= image.step and 0 < image.height * image.step <= len(image.data)):
        raise InputError(
            f"an image is malformed: {image.width}x{image.height} {image.encoding} with a step of "
            f"{image.step} in {len(image.data)} bytes. Check its publisher."
        )
    rows = np.frombuffer(image.data, np.uint8, image.height * image.step).reshape(-1, image.step)
    pixels = rows[:, :row_bytes].reshape(image.height, image.width, channels)
    return Capture(
        pixels if conversion is None else cv2.cvtColor(pixels, conversion),
        mark=stamp_ns or None,
        lag_s=(time.time_ns() - stamp_ns) / 1e9 if stamp_ns else None,
    )
