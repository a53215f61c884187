import time

import numpy as np
import pytest

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.images import decompressed


def picture(seed):
    return np.random.default_rng(seed).integers(256, size=(48, 64, 3))


def test_two_cameras_are_told_apart_by_serial_and_cropped(plug_realsense, open_camera):
    plug_realsense("0111", seed=1)
    plug_realsense("0222", seed=2)
    cropped = open_camera("realsense", "0222", size_px=8, crop=(40 / 64, 5 / 48, 24 / 64, 16 / 48))
    central = open_camera("realsense", "0111")
    cropped.recover()
    central.recover()
    assert np.array_equal(central.read().pixels, picture(1)[:, 8:56])
    averaged = picture(2)[5:21, 40:].reshape(8, 2, 8, 3, 3).mean(axis=(1, 3))
    assert np.abs(cropped.read().pixels - averaged).max() < 0.51
    assert np.array_equal(decompressed(cropped.read().uncropped)[1:], picture(2)[1:])
    assert central.read().uncropped is None


@pytest.mark.parametrize(
    ("stereo", "exposure_us", "automatic", "option"),
    [(False, 10_020, 0, 100), (True, 10_020, 0, 10_020), (False, None, 1, 156)],
)
def test_exposure_is_set_in_the_unit_of_the_sensor(
    plug_realsense, open_camera, stereo, exposure_us, automatic, option
):
    plug_realsense("0111", stereo=stereo)
    camera = open_camera("realsense", "0111", exposure_us=exposure_us, crop=(0, 0, 0.75, 1))
    camera.recover()
    assert camera.read().pixels[0, 0].tolist() == [automatic, *divmod(option, 256)]


def test_only_a_stamp_on_the_hosts_clock_is_believed(plug_realsense, open_camera):
    plug_realsense("0111", lag_s=20, domain="hardware_clock")
    started_at_s = time.monotonic()
    camera = open_camera("realsense", "0111")
    camera.recover()
    assert camera.read().time_s > started_at_s
    plug_realsense("0111", lag_s=20, domain="global_time")
    assert camera.wait_for_frame(lambda frame: frame.time_s < time.monotonic() - 20)


@pytest.mark.parametrize(
    ("state", "words"), [("silent", "sends no frames"), ("repeating", "repeats one frame")]
)
def test_a_frozen_camera_is_stale(plug_realsense, open_camera, state, words):
    plug_realsense("0111")
    camera = open_camera("realsense", "0111", stale_s=0.3)
    camera.wait_for_frame()
    plug_realsense("0111", state=state)
    assert "camera wrist (realsense 0111): its newest frame is" in camera.wait_for_problem(words)


def test_an_unplugged_camera_is_not_replaced_by_another(plug_realsense, open_camera):
    plug_realsense("0222", seed=2)
    plug = plug_realsense("0111", seed=1)
    camera = open_camera("realsense", "0111", stale_s=0.3, wait_s=0.05)
    camera.wait_for_frame()
    plug.unlink()
    camera.wait_for_problem("sends no frames")
    with pytest.raises(RobotRlError, match=r"wrist \(realsense 0111\) did not come back") as caught:
        camera.recover()
    assert caught.type is RobotRlError
    camera.wait_for_problem("no RealSense has that serial number. Connected: 0222.")


@pytest.mark.parametrize(
    ("source", "keys", "words"),
    [
        (None, {}, r"source is not set\. Connected: 0111, 0222\."),
        ("0333", {}, r"0333\): no RealSense has that serial number\. Connected: 0111, 0222\."),
        ("0111", {"fps": 90}, "no colour mode 64x48 at 90 fps.*64x48 at 30 fps"),
        ("0111", {"exposure_us": 50}, "exposure_us must be from 100 to 1000000"),
        ("0222", {"exposure_us": 500}, "the RealSense SDK cannot open it"),
    ],
)
def test_bad_set_up_is_refused(plug_realsense, open_camera, source, keys, words):
    plug_realsense("0111")
    plug_realsense("0222", locked=True)
    with pytest.raises(InputError, match=words):
        open_camera("realsense", source, **keys).recover()
