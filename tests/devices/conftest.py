import contextlib
import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest

from builders import wait_for
from robot_rl.core.errors import Interrupted
from robot_rl.devices.camera_process import CameraProcess
from robot_rl.settings.schema.camera import CameraSettings


class WatchedCamera(CameraProcess):
    def wait_for_frame(self, wanted=lambda frame: True):
        def frame():
            with contextlib.suppress(Interrupted):
                return newest if wanted(newest := self.read()) else None

        return wait_for(frame)

    def wait_for_problem(self, words):
        def problem():
            try:
                self.read()
            except Interrupted as error:
                return str(error) if words in str(error) else None

        return wait_for(problem)


@pytest.fixture
def open_camera():
    with contextlib.ExitStack() as stack:

        def open_camera(driver, source, size_px=48, wait_s=300, network=None, crop=None, **keys):
            keys = {"width_px": 64, "height_px": 48, "stale_s": 60} | keys
            settings = CameraSettings(driver, source, **keys)
            framing = {"crop": crop, "keeps_uncropped": crop is not None}
            camera = WatchedCamera("wrist", settings, size_px, network, wait_s, **framing)
            return stack.enter_context(camera)

        yield open_camera


@pytest.fixture
def plug_realsense(tmp_path, monkeypatch):
    """Connects a software RealSense, or changes how it behaves."""
    (bus := tmp_path / "bus").mkdir()
    monkeypatch.setenv("SOFTWARE_REALSENSE", str(bus))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "software_realsense"), os.pathsep)

    def plug(serial, **spec):
        usual = {"seed": 0, "stereo": False, "locked": False, "state": "running"}
        clock = {"domain": "global_time", "lag_s": 0}
        (draft := tmp_path / "draft").write_text(json.dumps(usual | clock | spec))
        return draft.replace(bus / serial)

    return plug


class Webcam:
    """A named pipe that plays 64x48 video at 30 fps, in `colour`, to whoever opens it."""

    def __init__(self, path):
        self.path, self.colour = str(path), (200, 100, 30)
        os.mkfifo(path)
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def unplug(self):
        self._unplugged.set()
        self._thread.join()
        Path(self.path).unlink(missing_ok=True)

    def _serve(self):
        while not self._unplugged.wait(0.01):
            # Opening and writing fail while nobody reads.
            with contextlib.suppress(OSError), open(self.path, "wb", 0, opener=_at_once) as pipe:
                pipe.write(b"YUV4MPEG2 W64 H48 F30:1 Ip A1:1 C444\n")
                while not self._unplugged.wait(1 / 30):
                    self._write(pipe, b"FRAME\n" + _yuv(self.colour).repeat(64 * 48).tobytes())

    def _write(self, pipe, data):
        while (data := data[pipe.write(data) or 0 :]) and not self._unplugged.wait(0.01):
            pass


def _at_once(path, flags):
    return os.open(path, os.O_WRONLY | os.O_NONBLOCK)


def _yuv(rgb):
    bt601 = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]])
    return (bt601 @ rgb + (16, 128, 128)).round().astype(np.uint8)


@pytest.fixture
def webcam(tmp_path):
    webcam = Webcam(tmp_path / "webcam")
    yield webcam
    webcam.unplug()
