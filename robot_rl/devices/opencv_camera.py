"""A UVC camera, or any other device that OpenCV can read."""

import time
from pathlib import Path

import cv2

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.devices.capture import Capture, Captures, mode_name
from robot_rl.settings.schema.camera import CameraSettings

_MODE = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
_MJPG = cv2.VideoWriter.fourcc(*"MJPG")
# As V4L2 defines them.
_MANUAL_EXPOSURE = 1
_EXPOSURE_UNIT_US = 100


def captures(settings: CameraSettings) -> Captures:
    path = _device(settings.source)
    is_v4l2 = path.is_char_device()
    video = cv2.VideoCapture(str(path), cv2.CAP_V4L2 if is_v4l2 else cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise InputError(
                f"OpenCV cannot open {path}. Check that it is a camera, that no other program "
                "uses it, and that you are in the group `video`."
            )
        _choose_mode(video, settings)
        if settings.exposure_us is not None:
            _fix_exposure(video, settings.exposure_us)
        while True:
            arrived, pixels = video.read()
            if not arrived:
                raise RobotRlError("the device stopped giving frames. Check its cable.")
            stamp_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000  # V4L2's is on the monotonic clock.
            yield Capture(
                cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB),
                mark=stamp_s if stamp_s > 0 else None,
                lag_s=time.monotonic() - stamp_s if is_v4l2 else None,
            )
    finally:
        video.release()


def _device(source: str | None) -> Path:
    if source:
        path = Path(f"/dev/video{source}" if source.isdecimal() else source).absolute()
        if path.is_file():
            raise InputError(f"{path} is a file, not a camera. Set source to a device.")
        if path.exists():
            return path
    devices = sorted(Path("/dev/v4l/by-id").glob("*")) or sorted(Path("/dev").glob("video*"))
    raise InputError(
        f"{'there is no such device' if source else 'source is not set'}. Connected: "
        f"{', '.join(map(str, devices)) or 'none'}. Set source to a connected device."
    )


def _choose_mode(video: cv2.VideoCapture, settings: CameraSettings) -> None:
    """Sets the size and rate, falling back on MJPG, which the larger modes need over USB 2."""
    wanted = (settings.width_px, settings.height_px, settings.fps)
    if (taken := _ask_for(video, wanted)) == wanted:
        return
    offered = mode_name(*taken)
    # A change of format resets the rate, so the mode is asked for again after it.
    video.set(cv2.CAP_PROP_FOURCC, _MJPG)
    if (compressed := _ask_for(video, wanted)) == wanted:
        return
    if compressed != taken:
        offered += f", or in MJPG {mode_name(*compressed)},"
    raise InputError(
        f"it gives {offered} when asked for {mode_name(*wanted)}. Set width_px, height_px and "
        "fps to a mode that `v4l2-ctl --list-formats-ext` shows."
    )


def _ask_for(video: cv2.VideoCapture, mode: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the mode that the device took: if it lacks this one, its nearest."""
    for key, value in zip(_MODE, mode, strict=True):
        video.set(key, value)
    return tuple(round(video.get(key)) for key in _MODE)


def _fix_exposure(video: cv2.VideoCapture, exposure_us: float) -> None:
    wanted = round(exposure_us / _EXPOSURE_UNIT_US)
    video.set(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE)
    if not video.set(cv2.CAP_PROP_EXPOSURE, wanted):
        raise InputError("its exposure cannot be set. Set exposure_us to null.")
    if (taken := video.get(cv2.CAP_PROP_EXPOSURE)) != wanted:
        raise InputError(
            f"it keeps an exposure of {taken * _EXPOSURE_UNIT_US:g} us, not {exposure_us:g}. Set "
            "exposure_us to that, or to null."
        )
