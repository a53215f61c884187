import contextlib

import cv2
import numpy as np
import pytest

from robot_rl.core.errors import InputError
from robot_rl.devices.opencv_camera import captures
from robot_rl.settings.schema.camera import CameraSettings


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


YUYV, MJPG = (cv2.VideoWriter.fourcc(*name) for name in ("YUYV", "MJPG"))


@pytest.fixture
def uvc_modes(monkeypatch):
    """Gives the real capture a USB 2 webcam's modes, negotiated as OpenCV's V4L2 backend does."""
    rates = {
        YUYV: {(640, 480): [30], (1280, 720): [10]},
        MJPG: {(640, 480): [60, 30], (1280, 720): [30, 10], (1920, 1080): [30]},
    }
    state, real_capture = {}, cv2.VideoCapture

    class WithModes:
        def __init__(self, *arguments):
            self._real, self._pending, self._size = real_capture(*arguments), {}, (640, 480)
            state.update({cv2.CAP_PROP_FOURCC: YUYV, cv2.CAP_PROP_FPS: 30})
            self._restart()

        def __getattr__(self, name):
            return getattr(self._real, name)

        def get(self, key):
            return state[key] if key in state else self._real.get(key)

        def set(self, key, value):
            if key == cv2.CAP_PROP_FOURCC:
                state[key] = value if value in rates else YUYV  # It reports success either way.
                self._restart()
            elif key == cv2.CAP_PROP_FPS:
                state[key] = min(self._rates, key=lambda rate: abs(rate - value))
            else:  # A size takes effect once both of its sides are given.
                self._pending[key] = value
                if len(self._pending) == 2:
                    self._size = tuple(value for _, value in sorted(self._pending.items()))
                    self._pending = {}
                    self._restart()
            return True

        def _restart(self):
            """The device takes its nearest size, and is asked for the rate that it last gave."""
            sizes = rates[state[cv2.CAP_PROP_FOURCC]]
            size = min(sizes, key=lambda size: abs(size[0] - self._size[0]))
            state[cv2.CAP_PROP_FRAME_WIDTH], state[cv2.CAP_PROP_FRAME_HEIGHT] = size
            self._rates = sizes[size]
            self.set(cv2.CAP_PROP_FPS, state[cv2.CAP_PROP_FPS])

    monkeypatch.setattr(cv2, "VideoCapture", WithModes)
    return state


@pytest.mark.parametrize(
    ("mode", "fourcc"),
    [
        ((640, 480, 30), YUYV),
        ((640, 480, 60), MJPG),
        ((1280, 720, 30), MJPG),
        ((1920, 1080, 30), MJPG),
    ],
)
def test_mjpg_is_used_for_the_modes_that_need_it(webcam, uvc_modes, mode, fourcc):
    first_capture(webcam.path, **dict(zip(("width_px", "height_px", "fps"), mode, strict=True)))
    keys = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
    assert (tuple(map(uvc_modes.get, keys)), uvc_modes[cv2.CAP_PROP_FOURCC]) == (mode, fourcc)


def test_a_mode_that_neither_format_has_names_the_nearest_of_each(webcam, uvc_modes):
    with pytest.raises(InputError, match="1280x720 at 10 fps, or in MJPG 1280x720 at 30 fps, when"):
        first_capture(webcam.path, width_px=1280, height_px=720, fps=60)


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
