import array
import contextlib
import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest
from sensor_msgs.msg import Image

from builders import wait_for
from robot_rl.core.errors import InputError, Interrupted
from robot_rl.devices.camera_process import CameraProcess
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.settings.schema.ros import RosNetwork
from robot_rl.transport.ros import qos, ros_node

NETWORK = RosNetwork(domain_id=12, localhost_only=True, namespace=None)
RGB = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
ALPHA = np.full((16, 16, 1), 7, np.uint8)
_topics = (f"/camera_{os.getpid()}_{count}/image" for count in itertools.count())


def image(pixels=RGB, encoding="rgb8", padding_bytes=0):
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, padding_bytes)))
    return Image(
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        step=rows.shape[1],
        data=array.array("B", rows.tobytes()),
    )


class Publisher:
    """Repeats `image` with the stamps of `clock_ns`. A test may replace either."""

    def __init__(self, node, image, topic=None, reliable=False, clock_ns=time.time_ns):
        self.image, self.topic, self.clock_ns = image, topic or next(_topics), clock_ns
        self._node = node
        self._publisher = node.create_publisher(Image, self.topic, qos(reliable=reliable))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        while not self._stop.wait(0.03):
            image = self.image
            image.header.stamp.sec, image.header.stamp.nanosec = divmod(self.clock_ns(), 10**9)
            self._publisher.publish(image)

    def stop(self):
        self._stop.set()
        self._thread.join()
        self._node.destroy_publisher(self._publisher)


@pytest.fixture(scope="module")
def node():
    with ros_node(NETWORK, "test_cameras") as node:
        yield node


@pytest.fixture
def publish(node):
    with contextlib.ExitStack() as stack:

        def publish(*arguments, **options):
            publisher = Publisher(node, *arguments, **options)
            stack.callback(publisher.stop)
            return publisher

        yield publish


def open_camera(topic, network=NETWORK, wait_s=300, stale_s=60):
    settings = CameraSettings("ros", topic, stale_s=stale_s)
    return CameraProcess("1st wrist-cam é", settings, 16, network, wait_s)


def shows(camera, pixels):
    with contextlib.suppress(Interrupted):
        return np.array_equal(camera.read().pixels, pixels)


def complains(camera, words):
    try:
        camera.read()
    except Interrupted as error:
        return words in str(error)


def test_every_encoding_becomes_rgb_with_or_without_padding(publish):
    publisher = publish(image())
    with open_camera(publisher.topic) as camera:
        camera.recover()
        for count, padding_bytes in enumerate((0, 5)):
            for shift, encoding in enumerate(("rgb8", "bgr8", "rgba8", "bgra8", "mono8")):
                rgb = RGB + np.uint8(10 * count + shift)
                sent = rgb[..., ::-1] if encoding.startswith("bgr") else rgb
                if "a" in encoding:
                    sent = np.dstack([sent, ALPHA])
                if encoding == "mono8":
                    sent, rgb = rgb[..., :1], rgb[..., :1].repeat(3, axis=2)
                publisher.image = image(sent, encoding, padding_bytes)
                assert wait_for(lambda rgb=rgb: shows(camera, rgb))


def test_a_full_size_image_arrives_on_a_topic_relative_to_the_namespace(publish):
    large = np.pad(RGB.repeat(30, axis=0).repeat(30, axis=1), ((0, 0), (80, 80), (0, 0)))
    publisher = publish(image(large), reliable=True)
    _, namespace, name = publisher.topic.split("/")
    with open_camera(name, RosNetwork(12, True, namespace)) as camera:
        camera.recover()
        assert shows(camera, RGB)


def test_a_reliable_publisher_may_give_way_to_a_best_effort_one(publish):
    first = publish(image(), reliable=True)
    with open_camera(first.topic) as camera:
        camera.recover()
        first.stop()
        publish(image(~RGB), first.topic, reliable=False)
        assert wait_for(lambda: shows(camera, ~RGB))


def test_a_stamp_on_our_clock_gives_the_time_of_capture(publish):
    publisher = publish(image(), clock_ns=lambda: time.time_ns() - 10 * 10**9)
    with open_camera(publisher.topic) as camera:
        camera.recover()
        assert camera.read().time_s < time.monotonic() - 9.9


@pytest.mark.parametrize("clock_ns", [lambda: 0, itertools.count(1).__next__], ids=["none", "sim"])
def test_other_stamps_give_the_time_of_arrival(publish, clock_ns):
    still = image(np.full_like(RGB, 90))  # With no stamp, grain that stood still would be a freeze.
    publisher, started_at_s = publish(still, clock_ns=clock_ns), time.monotonic()
    with open_camera(publisher.topic) as camera:
        camera.recover()
        first_s = camera.read().time_s
        assert started_at_s < first_s < time.monotonic()
        assert wait_for(lambda: camera.read().time_s > first_s)


def test_a_repeated_stamp_and_silence_are_stale(publish):
    publisher = publish(image())
    with open_camera(publisher.topic, stale_s=0.5) as camera:
        camera.recover()
        publisher.clock_ns = lambda: 5
        assert wait_for(lambda: complains(camera, "repeats one frame"))
        publisher.stop()
        assert wait_for(lambda: complains(camera, f"nothing arrives on {publisher.topic}"))


def test_a_grainy_picture_that_repeats_with_no_stamp_is_frozen(publish):
    with open_camera(publish(image(), clock_ns=lambda: 0).topic) as camera:
        assert wait_for(lambda: complains(camera, "repeats one frame, bit for bit"))


def test_a_killed_process_is_reopened(publish):
    publisher = publish(image())
    with open_camera(publisher.topic) as camera:
        camera.recover()
        os.kill(camera.pid, signal.SIGKILL)
        wait_for(lambda: complains(camera, "signal 9"))
        publisher.image = image(~RGB)
        camera.recover()
        assert shows(camera, ~RGB)


def test_a_silent_topic_is_named_with_those_that_exist(publish):
    publisher = publish(image())
    with open_camera("misspelt", wait_s=0.1) as camera:
        wait_for(lambda: complains(camera, publisher.topic))
        with pytest.raises(InputError, match=f"nothing arrives on /misspelt.*{publisher.topic}"):
            camera.recover()


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"encoding": "16UC1"}, "'16UC1' is not supported.*rgb8"), ({"height": 17}, "malformed")],
)
def test_an_image_that_cannot_be_read_is_refused(publish, fields, words):
    bad = image()
    for name, value in fields.items():
        setattr(bad, name, value)
    with open_camera(publish(bad).topic) as camera, pytest.raises(InputError, match=words):
        camera.recover()


@pytest.mark.parametrize("topic", ["wrist cam/image", "wrist//image"])
def test_a_bad_topic_name_is_refused(topic):
    with open_camera(topic) as camera, pytest.raises(InputError, match="not a ROS topic name"):
        camera.recover()
