import subprocess

from builders import COMMAND, free_address, run_command, settings, wait_for
from robot_rl.commands.doctor.examination import examine


def test_it_finds_a_learner(tiny_run):
    address = f"link.address={free_address()}"

    def findings():
        return examine(settings(address))

    assert "robot-rl learner" in findings()["learner"].fix
    learner = subprocess.Popen([*COMMAND, "learner", f"run={tiny_run}", address, "steps=999"])
    try:
        found = wait_for(lambda: (found := findings())["learner"].status == "ok" and found)
    finally:
        learner.kill()
        learner.wait()
    assert found["versions"].status == found["OpenGL"].status == "ok"


def test_on_a_bare_machine_it_says_what_a_real_rig_lacks(tmp_path, monkeypatch):
    (tmp_path / "rclpy.py").write_text("raise ImportError('No module named rclpy')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = run_command("doctor", "rig=fr3", f"rig.bridge.address={free_address()}")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    lines = done.stdout.splitlines()
    failures = [index for index, line in enumerate(lines) if line.startswith("FAIL")]
    assert [lines[index].split()[1] for index in failures] == ["ROS", "camera", "camera"]
    assert all(lines[index + 1].lstrip().startswith("Fix: ") for index in failures)
