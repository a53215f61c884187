import os
import signal
import subprocess
import sys

from builders import DEADLINE_S, wait_for

SCRIPT = """
import signal
from robot_rl.envs.sim import gl
signal.signal(signal.SIGINT, lambda *_: None)  # As a command that stops in its own time.
gl._PROBE = '''
import pathlib, time
pathlib.Path("begun").touch()
while not pathlib.Path("signalled").exists():
    time.sleep(0.01)
'''
print(gl.choose_gl_backend())
"""


def test_ctrl_c_during_the_probe_is_not_taken_for_a_missing_library(tmp_path):
    options = {"cwd": tmp_path, "start_new_session": True, "env": os.environ | {"MUJOCO_GL": "egl"}}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], **options) as process:
        wait_for((tmp_path / "begun").exists)
        os.killpg(process.pid, signal.SIGINT)
        (tmp_path / "signalled").touch()
        assert process.wait(DEADLINE_S) == 0
