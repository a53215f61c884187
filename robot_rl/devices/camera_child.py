"""A camera's process. It sends its parent the driver's frames, or why there are none."""

import contextlib
import json
import signal
import sys

import cv2
import numpy as np

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.images import compressed, crop_and_resize
from robot_rl.core.stopping import end_with_parent, signals_heard
from robot_rl.devices import opencv_camera, realsense, ros_camera
from robot_rl.devices.capture import Capture, CaptureClock, Captures
from robot_rl.devices.frame_post import REPEATS, FramePost
from robot_rl.devices.repeats import RepeatFilter
from robot_rl.settings import plugins
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.settings.schema.ros import RosNetwork


def main(setup_json: str) -> int:
    end_with_parent(signal.SIGKILL)  # That works even if a driver hangs.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The driver is closed between frames. An exception from a signal would corrupt rclpy.
    signal.signal(signal.SIGTERM, lambda number, _: signals_heard.append(number))
    cv2.setNumThreads(1)
    setup = json.loads(setup_json)
    plugins.look_in(setup["code"])
    settings = CameraSettings(**setup["settings"])
    network = RosNetwork(**setup["network"]) if setup["network"] else None
    post = FramePost(setup["size_px"], setup["descriptors"])
    try:
        with contextlib.closing(_open(settings, network)) as captures:
            _relay(captures, settings, setup, post)
    except RobotRlError as error:
        post.report_problem(str(error))
        return error.exit_code
    return 0


def _open(settings: CameraSettings, network: RosNetwork | None) -> Captures:
    if settings.custom:
        return _plugin_captures(plugins.Plugin(settings.custom))
    if settings.driver == "realsense":
        return realsense.captures(settings)
    if settings.driver == "opencv":
        return opencv_camera.captures(settings)
    return ros_camera.captures(settings, network)


def _plugin_captures(plugin: plugins.Plugin) -> Captures:
    """Yields the frames of a camera plugin: the user's own class with a `read` method."""
    camera = None
    try:
        camera = plugins.build(plugin, "custom", plugins.CAMERA)
        while True:
            pixels = np.asarray(camera.read())
            if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
                raise InputError(
                    f"read() must return RGB as uint8 of (height, width, 3), not {pixels.dtype} "
                    f"of {pixels.shape}."
                )
            yield Capture(pixels, mark=None, lag_s=None)
    except RobotRlError:
        raise
    except Exception as error:  # Then it is opened anew, like any camera that fails.
        raise RobotRlError(f"{plugin[plugins.TARGET]} raised {error!r}.") from None
    finally:
        getattr(camera, "close", lambda: None)()


def _relay(captures: Captures, settings: CameraSettings, setup: dict, post: FramePost) -> None:
    repeats = RepeatFilter(settings.stale_s, setup["frozen_checksum"])
    clock, last_mark = CaptureClock(settings.stale_s), None
    for capture in captures:
        if signals_heard:
            return
        if isinstance(capture, str):
            post.report_problem(capture)
        elif capture.mark is not None and capture.mark == last_mark:
            post.report_problem("the source is frozen: it repeats one frame.")
        else:
            last_mark, time_s = capture.mark, clock.time_s(capture.lag_s)
            if repeats.passes(capture.pixels, time_s, last_mark is not None) or settings.may_repeat:
                whole = compressed(capture.pixels) if setup["keeps_uncropped"] else b""
                pixels = crop_and_resize(capture.pixels, setup["crop"], post.size_px)
                post.send(pixels, time_s, whole, repeats.picture)
            else:
                post.report_problem(REPEATS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
