"""The SO-101 page, with its own files."""

import re
from pathlib import Path

import pytest

from robot_rl.cli.arguments import parse
from robot_rl.controllers.lerobot import devices
from robot_rl.settings.trees import as_tree
from robot_rl.settings.yaml_io import as_yaml

PAGE = (Path(__file__).parents[2] / "docs" / "lerobot.md").read_text()


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"```yaml\n# (\S+)\n(.*?)```", PAGE, re.S):
        Path(name).write_text(content)


def test_its_files_and_commands_make_lerobots_own_arm_cameras_and_leader():
    commands = [line.split()[1:] for line in PAGE.splitlines() if line.startswith("robot-rl ")]
    _, teach, record = commands[:3]
    Path("lift.yaml").write_bytes(as_yaml({"task": as_tree(parse(teach).settings.task)}))
    chosen = parse(record).settings
    robot = devices.make_robot(chosen.rig.lerobot)
    leader = devices.make_leader(chosen.operator.leader.teleop, chosen.rig.lerobot)
    assert [robot.observation_features[name] for name in chosen.task.cameras] == [(480, 640, 3)] * 2
    assert leader.action_features == robot.action_features
    assert not robot.config.disable_torque_on_disconnect
