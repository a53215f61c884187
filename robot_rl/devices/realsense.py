"""The colour stream of a RealSense, chosen by serial number."""

import contextlib
import json
import time
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.devices.capture import Capture, Captures, mode_name
from robot_rl.settings.schema.camera import CameraSettings

_SILENCE_MS = 250


def captures(settings: CameraSettings) -> Captures:
    try:
        import pyrealsense2 as rs
    except ImportError as error:
        raise InputError(
            f"pyrealsense2 cannot be imported ({error}). Run `pip install pyrealsense2` and "
            "`sudo apt-get install libusb-1.0-0`."
        ) from None
    try:
        pipeline = _start(rs, settings)
    except RuntimeError as error:
        raise InputError(
            f"the RealSense SDK cannot open it ({error}). Close other programs that use it, and "
            "check the cable and librealsense's udev rules."
        ) from None
    host_clocks = (rs.timestamp_domain.global_time, rs.timestamp_domain.system_time)
    try:
        while True:
            arrived, frames = pipeline.try_wait_for_frames(_SILENCE_MS)
            if not (arrived and (frame := frames.get_color_frame())):
                yield "the RealSense sends no frames. Check its cable, and use a USB 3 port."
                continue
            on_host_clock = frame.get_frame_timestamp_domain() in host_clocks
            lag_s = time.time() - frame.get_timestamp() / 1000 if on_host_clock else None
            yield Capture(np.asarray(frame.get_data()), frame.get_frame_number(), lag_s)
    except RuntimeError as error:
        raise RobotRlError(f"the RealSense failed ({error}).") from None
    finally:
        with contextlib.suppress(RuntimeError):  # It may be unplugged.
            pipeline.stop()


def _start(rs: Any, settings: CameraSettings) -> Any:
    context = rs.context(json.dumps({"dds": False}))  # Or the SDK searches the network too.
    serial = rs.camera_info.serial_number
    devices = {
        each.get_info(serial): each for each in context.query_devices() if each.supports(serial)
    }
    if settings.source not in devices:
        problem = "no RealSense has that serial number" if settings.source else "source is not set"
        raise InputError(
            f"{problem}. Connected: {', '.join(sorted(devices)) or 'none'}. Set source to the "
            "serial number of a connected camera, in quotes."
        )
    sensor = _colour_sensor(rs, devices[settings.source], settings)
    if settings.exposure_us is not None:
        _fix_exposure(rs, sensor, settings.exposure_us)
    config = rs.config()
    config.enable_device(settings.source)
    config.enable_stream(
        rs.stream.color, settings.width_px, settings.height_px, rs.format.rgb8, settings.fps
    )
    pipeline = rs.pipeline(context)
    pipeline.start(config)
    return pipeline


def _colour_sensor(rs: Any, device: Any, settings: CameraSettings) -> Any:
    sensors = {}
    for sensor in device.query_sensors():
        for profile in sensor.get_stream_profiles():
            if profile.stream_type() == rs.stream.color and profile.format() == rs.format.rgb8:
                video = profile.as_video_stream_profile()
                sensors[video.width(), video.height(), video.fps()] = sensor
    wanted = (settings.width_px, settings.height_px, settings.fps)
    if wanted not in sensors:
        modes = ", ".join(mode_name(*mode) for mode in sorted(sensors)) or "none"
        raise InputError(
            f"it has no colour mode {mode_name(*wanted)}. Set width_px, height_px and fps to one "
            f"of: {modes}. A USB 2 link offers fewer."
        )
    return sensors[wanted]


def _fix_exposure(rs: Any, sensor: Any, exposure_us: float) -> None:
    if not sensor.supports(rs.option.exposure):
        raise InputError("its exposure cannot be set. Set exposure_us to null.")
    # A stereo module, which gives a D405 its colour, counts in microseconds. An RGB sensor is UVC.
    is_stereo = any(each.stream_type() == rs.stream.depth for each in sensor.get_stream_profiles())
    unit_us = 1 if is_stereo else 100
    span = sensor.get_option_range(rs.option.exposure)
    if not span.min * unit_us <= exposure_us <= span.max * unit_us:
        raise InputError(
            f"exposure_us must be from {span.min * unit_us:.0f} to {span.max * unit_us:.0f} for "
            f"this sensor, not {exposure_us:g}."
        )
    if sensor.supports(rs.option.enable_auto_exposure):
        sensor.set_option(rs.option.enable_auto_exposure, 0)
    step = span.step or 1
    wanted = span.min + step * round((exposure_us / unit_us - span.min) / step)
    sensor.set_option(rs.option.exposure, wanted)
    if (taken := sensor.get_option(rs.option.exposure)) != wanted:
        raise InputError(
            f"it keeps an exposure of {taken * unit_us:g} us, not {exposure_us:g}. Set "
            "exposure_us to that, or to null."
        )
