"""What only Linux has is not needed for the simulator or a policy, and no GPU goes unnoticed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from builders import DEADLINE_S
from robot_rl.commands.doctor.machine import gpu

POLICY = Path(__file__).parent / "data" / "formats" / "v1-gym-policy"


def test_the_simulator_and_a_policy_need_no_unix_module():
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["fcntl", "termios"]))
import robot_rl
[getattr(robot_rl, name) for name in robot_rl.__all__]
env = robot_rl.make_env("peg_insert")
env.reset(seed=0)
env.step(env.action_space.sample())
robot_rl.load_policy({str(POLICY)!r})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_worker_ends_with_its_parent_on_another_system():
    script = """
import signal, sys
from robot_rl.core.stopping import end_with_parent
sys.platform, sys.modules["fcntl"] = "darwin", None
end_with_parent(signal.SIGTERM)
print("working", flush=True)
signal.pause()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as worker:
        assert worker.stdout.readline() == b"working\n" and worker.poll() is None
        worker.stdin.close()
        assert worker.wait(DEADLINE_S) == -signal.SIGTERM


def test_doctor_names_the_extra_for_a_gpu_that_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    finding = gpu()
    assert finding.status == "warn" and "robot-rl[cuda]" in finding.fix
