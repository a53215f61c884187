"""On PYTHONPATH, this plugs software devices into every rs.context of the real SDK.

The folder in SOFTWARE_REALSENSE has a file for each camera, named by its serial number. The file
says how the camera behaves, and is read anew for each frame.
"""

import json
import os
import threading
import time
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

WIDTH_PX, HEIGHT_PX = 64, 48
_real_context = rs.context
_kept = []  # The SDK forgets a software device to which nothing refers.


class SoftwareCamera:
    def __init__(self, path):
        self.path = path
        spec = json.loads(path.read_text())
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, path.name)
        self.sensor = self.device.add_sensor("Stereo Module" if spec["stereo"] else "RGB Camera")
        self.profile = self._add_stream(0, rs.stream.color, rs.format.rgb8, 3)
        if spec["stereo"]:
            self._add_stream(1, rs.stream.depth, rs.format.z16, 2)
        highest = 165_000 if spec["stereo"] else 10_000
        self._add_option(rs.option.exposure, 1, highest, 156, writable=not spec["locked"])
        self._add_option(rs.option.enable_auto_exposure, 0, 1, 1, writable=True)

    def _add_option(self, option, lowest, highest, default, writable):
        span = rs.option_range()  # Its arguments `step` and `default` are swapped.
        span.min, span.max, span.step, span.default = lowest, highest, 1, default
        self.sensor.add_option(option, span, writable)

    def _add_stream(self, uid, kind, pixel_format, pixel_bytes):
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.uid = kind, pixel_format, pixel_bytes, uid
        stream.width, stream.height, stream.fps = WIDTH_PX, HEIGHT_PX, 30
        return self.sensor.add_video_stream(stream).as_video_stream_profile()

    def run(self):
        number = 0
        while True:
            time.sleep(1 / 30)
            try:
                spec = json.loads(self.path.read_text())
            except FileNotFoundError:
                return
            number += spec["state"] != "repeating"
            if spec["state"] != "silent" and self.sensor.get_active_streams():
                self._send(number, spec)

    def _send(self, number, spec):
        pixels = np.random.default_rng(spec["seed"]).integers(256, size=(HEIGHT_PX, WIDTH_PX, 3))
        # The first pixel shows the sensor's options.
        automatic = self.sensor.get_option(rs.option.enable_auto_exposure)
        pixels[0, 0] = automatic, *divmod(self.sensor.get_option(rs.option.exposure), 256)
        frame = rs.software_video_frame()
        frame.pixels, frame.stride, frame.bpp = pixels.astype(np.uint8), 3 * WIDTH_PX, 3
        frame.profile, frame.frame_number = self.profile, number
        frame.domain = getattr(rs.timestamp_domain, spec["domain"])
        frame.timestamp = 1000 * (time.time() - spec["lag_s"])
        self.sensor.on_video_frame(frame)


def _context(settings_json):
    settings = json.loads(settings_json)
    assert settings["dds"] is False
    context = _real_context(json.dumps(settings | {"device-mask": 256}))  # Software devices only.
    context.set_devices_changed_callback(lambda change: _kept.append(change.get_new_devices()))
    for path in Path(os.environ["SOFTWARE_REALSENSE"]).iterdir():
        camera = SoftwareCamera(path)
        camera.device.add_to(context)
        threading.Thread(target=camera.run, daemon=True).start()
    return context


rs.context = _context
