import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from builders import wait_for
from robot_rl.core.errors import InputError, Interrupted
from robot_rl.settings.schema.ros import RosNetwork

NETWORK = RosNetwork(domain_id=12, localhost_only=True, namespace=None)
PARENT = """
import sys
from robot_rl.settings.schema.camera import CameraSettings
from robot_rl.devices.camera_process import CameraProcess

camera = CameraProcess("wrist", CameraSettings("opencv", sys.argv[1], 64, 48), 8, None, 300)
camera.recover()
print(camera.pid, flush=True)
sys.stdin.read()
"""
SLOW_DRIVER = """
import pathlib, time
import numpy as np

HERE = pathlib.Path(__file__).parent


class Camera:
    state = "between reads"

    def read(self):
        self.state = "within a read"
        (HERE / "reading").touch()
        while not (HERE / "go").exists():
            time.sleep(0.01)
        self.state = "between reads"
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        (HERE / "closed").write_text(self.state)
"""


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def shadow(monkeypatch, folder, module, code):
    """Changes what a camera's process gets when it imports `module`."""
    (folder / f"{module}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(folder), os.pathsep)


def test_a_frame_is_the_newest_and_the_callers_own(webcam, open_camera, capfd):
    started_at_s = time.monotonic()
    camera = open_camera("opencv", webcam.path, size_px=8)
    camera.recover()
    pid, frame = camera.pid, camera.read()
    assert (frame.pixels.shape, frame.pixels.dtype) == ((8, 8, 3), np.uint8)
    assert started_at_s < frame.time_s < time.monotonic()
    frame.pixels[:] = 0
    assert np.allclose(camera.read().pixels, webcam.colour, atol=3)
    webcam.colour = (20, 90, 220)
    camera.wait_for_frame(lambda frame: np.allclose(frame.pixels, webcam.colour, atol=3))
    camera.recover()
    assert camera.pid == pid
    assert not frame.pixels.any()
    assert capfd.readouterr() == ("", "")


def test_a_stopped_process_is_stale_and_then_replaced(webcam, open_camera, capfd):
    camera = open_camera("opencv", webcam.path, stale_s=0.3)
    camera.wait_for_frame()
    os.kill(stopped := camera.pid, signal.SIGSTOP)
    wait_for(lambda: psutil.Process(stopped).status() == psutil.STATUS_STOPPED)
    camera.wait_for_problem("s old (stale_s is 0.3)")
    stale_at_s = time.monotonic()
    camera.recover()
    assert is_gone(stopped)
    assert camera.wait_for_frame().time_s > stale_at_s
    assert "Reopening camera wrist" in capfd.readouterr().err


def test_a_killed_process_is_reopened_from_any_thread(webcam, open_camera):
    camera = open_camera("opencv", webcam.path)
    camera.recover()
    os.kill(camera.pid, signal.SIGKILL)
    camera.wait_for_problem("ended by signal 9")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(camera.recover).result()
    joined_at_s = time.monotonic()
    assert wait_for(lambda: camera.read().time_s > joined_at_s)


def test_reopening_goes_on_until_the_camera_is_back(webcam, open_camera):
    camera = open_camera("opencv", webcam.path)
    camera.recover()
    webcam.unplug()
    camera.wait_for_problem("stopped giving frames")
    pids = {camera.pid}
    with ThreadPoolExecutor(1) as thread:
        recovery = thread.submit(camera.recover)
        wait_for(lambda: pids.add(camera.pid) or len(pids) > 2 or recovery.done())
        with contextlib.ExitStack() as stack:
            stack.callback(type(webcam)(webcam.path).unplug)
            recovery.result()
            assert np.allclose(camera.read().pixels, webcam.colour, atol=3)


def test_a_driver_that_hangs_at_opening_is_given_up_and_killed(open_camera, monkeypatch, tmp_path):
    hang = "import signal; signal.signal(15, signal.SIG_IGN); print('noise'); signal.pause()"
    shadow(monkeypatch, tmp_path, "pyrealsense2", hang)
    with open_camera("realsense", "0111", wait_s=0.5) as camera:
        with pytest.raises(Interrupted, match=r"camera wrist .*no frame has arrived yet"):
            camera.read()
        with pytest.raises(InputError, match=r"gave no frame in 0\.5 s"):
            camera.recover()
    assert wait_for(lambda: is_gone(camera.pid))


def test_a_process_that_hangs_at_opening_is_replaced(open_camera, monkeypatch, tmp_path, webcam):
    with monkeypatch.context() as patch:
        shadow(patch, tmp_path, "cv2", "import signal; signal.pause()")
        camera = open_camera("opencv", webcam.path)
    hung = camera.pid
    monkeypatch.setattr("robot_rl.devices.camera_process._ATTEMPT_S", 0.1)
    with ThreadPoolExecutor(1) as thread:
        recovery = thread.submit(camera.recover)
        wait_for(lambda: camera.pid != hung)
        monkeypatch.undo()
        recovery.result()
    assert is_gone(hung)
    assert np.allclose(camera.read().pixels, webcam.colour, atol=3)


def test_a_driver_is_closed_between_reads(open_camera, monkeypatch, tmp_path, capfd):
    shadow(monkeypatch, tmp_path, "slow", SLOW_DRIVER)
    camera = open_camera("custom", None, custom={"_target_": "slow.Camera"})
    wait_for((tmp_path / "reading").exists)
    os.kill(camera.pid, signal.SIGTERM)
    (tmp_path / "go").touch()
    wait_for(lambda: is_gone(camera.pid))
    assert (tmp_path / "closed").read_text() == "between reads"
    assert capfd.readouterr() == ("", "")


def test_a_stuck_child_dies_with_its_parent(webcam):
    command = [sys.executable, "-P", "-c", PARENT, webcam.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert os.getsid(child) != os.getsid(parent.pid)  # So Ctrl-C does not reach it.
        os.kill(child, signal.SIGSTOP)
        parent.kill()
        assert wait_for(lambda: is_gone(child))


@pytest.mark.parametrize(
    ("driver", "module", "fix"),
    [
        ("realsense", "pyrealsense2", "pip install pyrealsense2.*libusb-1.0-0"),
        ("ros", "rclpy", "source /opt/ros/jazzy/setup.bash"),
    ],
)
def test_a_missing_library_is_named_with_the_fix(
    open_camera, monkeypatch, tmp_path, capfd, driver, module, fix
):
    shadow(monkeypatch, tmp_path, module, "print('noise'); raise ImportError('absent')")
    with pytest.raises(InputError, match=f"camera wrist .*{fix}"):
        open_camera(driver, "source", network=NETWORK).recover()
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "Traceback" not in printed.err


@pytest.mark.parametrize(
    ("source", "keys", "words"),
    [
        ("image", {"network": None}, "needs rig.ros"),
        (None, {"network": NETWORK}, "source is not set"),
        ("image", {"network": NETWORK, "exposure_us": 100}, "Set exposure_us to null"),
    ],
)
def test_a_ros_camera_with_bad_keys_is_refused(open_camera, source, keys, words):
    with pytest.raises(InputError, match=words):
        open_camera("ros", source, **keys).recover()


def test_the_child_loads_no_heavy_library():
    code = "import sys, robot_rl.devices.camera_child; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not {"torch", "jax", "mujoco", "scipy", "zmq"} & set(loaded)
