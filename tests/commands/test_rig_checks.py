import pytest

from builders import free_address, run_command
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("demo rig=fr3", "demo is for the simulator"),
        ("demo rig=ur operator=none", "demo is for the simulator"),
        ("twin rig=fr3", "twin is for the simulator"),
        ("record run=r rig=fr3", "no scripted operator may drive"),
        ("train run=r rig=fr3", "no scripted operator may drive. Use operator=keyboard.*, or none"),
        ("demo operator=keyboard", "demo runs unattended"),
        ("teach operator=scripted", "teach needs a person"),
        ("teach to=task.txt", "ends in .yaml"),
        ("record run=r operator=none", "demonstrations need an operator"),
        ("record run=r task=gone.yaml", "cannot read gone.yaml"),
        ("record run=r task.crops.side=[0,0,1,1]", "unknown camera under task.crops 'side'"),
        ("record run=r task.crops.wrist_back=[0.5,0,0.6,1]", "must lie within the frame"),
        ("record run=r task.reset.waypoints=[[0.9,0,0.1,1,0,0,0]]", r"waypoints\[0\] is at"),
        ("record run=r task.reset.waypoints=[[0.5,0,0.1,0,1,0,0]]", "is turned further"),
        ("actor run=r rig=ur", "no scripted operator may drive"),
        ("record run=r rig=ros2_twin task.cameras=[side]", "rig.cameras has only wrist_front"),
        ("bridge rig.bridge.address=tcp://192.0.2.1:5560", "rig.bridge.address .* not on loopback"),
    ],
)
def test_what_a_rig_does_not_allow_is_refused(line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        parse(line.split())


@pytest.mark.parametrize("line", ["bridge", "twin", "record run=r rig=ros2_twin"])
def test_without_ros_the_message_says_how_to_get_it(line, tmp_path, monkeypatch):
    (tmp_path / "rclpy.py").write_text("raise ImportError('No module named rclpy')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = run_command(*line.split(), f"rig.bridge.address={free_address()}", cwd=tmp_path)
    assert done.returncode == 2 and "source /opt/ros/jazzy/setup.bash" in done.stderr
    assert not (tmp_path / "r").exists()
