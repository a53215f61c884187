import contextlib

import cv2
import numpy as np
import pytest

from robot_rl.core.camera_settings import CameraSettings
from robot_rl.core.errors import InputError
from robot_rl.devices.opencv_camera import captures


def first_capture(source, **keys):
    settings = CameraSettings("opencv", source, **({"width_px": 64, "height_px": 48} | keys))
    with contextlib.closing(captures(settings)) as stream:
        return next(stream)


@pytest.fixture
def uvc_controls(monkeypatch):
    """Gives the real capture the exposure controls that a pipe lacks."""
    controls = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 156}
    real_capture = cv2.VideoCapture

    class WithControls:
        def __init__(self, *arguments):
            self._real = real_capture(*arguments)

        def __getattr__(self, name):
            return getattr(self._real, name)

        def get(self, key):
            return controls[key] if key in controls else self._real.get(key)

        def set(self, key, value):
            if key not in controls:
                return self._real.set(key, value)
            if key == cv2.CAP_PROP_EXPOSURE and controls[cv2.CAP_PROP_AUTO_EXPOSURE] != 1:
                return False
            controls[key] = min(value, 5000)
            return True

    monkeypatch.setattr(cv2, "VideoCapture", WithControls)
    return controls


def test_frames_are_rgb(webcam):
    pixels = first_capture(webcam.path).pixels
    assert pixels.shape == (48, 64, 3)
    assert np.allclose(pixels, webcam.colour, atol=3)


def test_exposure_is_manual_and_in_steps_of_100_us(webcam, uvc_controls):
    first_capture(webcam.path, exposure_us=10_000)
    assert uvc_controls == {cv2.CAP_PROP_AUTO_EXPOSURE: 1, cv2.CAP_PROP_EXPOSURE: 100}


def test_exposure_is_read_back(webcam, uvc_controls):
    with pytest.raises(InputError, match="keeps an exposure of 500000 us, not 600000"):
        first_capture(webcam.path, exposure_us=600_000)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"width_px": 640}, "gives 64x48 at 30 fps when asked for 640x48 at 30 fps"),
        ({"fps": 60}, "gives 64x48 at 30 fps when asked for 64x48 at 60 fps"),
        ({"exposure_us": 10_000}, "exposure cannot be set"),
    ],
)
def test_what_the_device_cannot_do_is_refused(webcam, keys, words):
    with pytest.raises(InputError, match=words):
        first_capture(webcam.path, **keys)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, r"source is not set\. Connected: "),
        ("9999", r"no such device\. Connected: "),
        ("/dev/null", "OpenCV cannot open /dev/null"),
        (__file__, "is a file, not a camera"),
    ],
    ids=["null", "absent", "no camera", "file"],
)
def test_a_source_that_is_no_camera_is_refused(source, words):
    with pytest.raises(InputError, match=words):
        first_capture(source)
