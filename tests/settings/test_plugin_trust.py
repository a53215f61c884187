"""A stored run's plugins run only once this user has named them."""

import shutil
from pathlib import Path

import pytest

from builders import run_command, wait_for
from robot_rl import load_policy
from robot_rl.cli.arguments import parse
from robot_rl.console.retraining import Retraining
from robot_rl.core.errors import InputError
from robot_rl.core.files import read_json, write_checksummed_json
from robot_rl.core.state_dict import StateDict
from robot_rl.data.state_dict_file import save_state_dict

MODULE = """
import pathlib
pathlib.Path(__file__).with_name("ran").touch()

class Reward:
    def __init__(self, level=1): ...
    def succeeded(self, observation): return False
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "theirs"))
    (folder := tmp_path / "their code").mkdir()
    return folder


def their_run(folder, monkeypatch, module, text):
    """Made by another user: under another home, and without importing anything."""
    (folder / f"{module}.py").write_text(MODULE)
    (folder / "task.yaml").write_text(text)
    settings = parse(["completion", f"--config={folder / 'task.yaml'}"]).settings
    parse(["record", "run=r"]).run.remember(settings)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder.parent / "ours"))


def test_a_strangers_plugin_runs_only_once_it_is_named(folder, monkeypatch):
    their_run(folder, monkeypatch, "theirs", "task.reward.custom: {_target_: theirs.Reward}")
    for words in (["record"], ["train"], ["eval"], ["doctor"], ["eval", "code=elsewhere"]):
        with pytest.raises(InputError, match=r"code that you have not named.*theirs\.Reward"):
            parse([*words, "run=r"])
    with pytest.raises(InputError, match="have not named"):
        parse(["eval", "run=r", "task.reward.custom.level=2"])
    parse(["info", "run=r"])
    assert not (folder / "ran").exists()
    parse(["eval", "run=r", f"code={folder}"])
    assert (folder / "ran").exists()
    parse(["eval", "run=r", "task.reward.custom.level=2"])
    parse(["eval", "run=r"])
    config = folder.parent / "r" / "config.yaml"
    config.write_text(config.read_text().replace("theirs.Reward", "theirs.Other"))
    with pytest.raises(InputError, match="have not named"):
        parse(["eval", "run=r"])


def test_retrain_in_the_console_runs_no_strangers_backbone(folder, monkeypatch):
    their_run(folder, monkeypatch, "their_trunk", "vision.trunk: {_target_: their_trunk.Reward}")
    retraining = Retraining(parse(["info", "run=r"]).run)
    retraining.start()
    wait_for(lambda: retraining.status["state"] != "running")
    assert "have not named" in retraining.status["text"]
    assert not (folder / "ran").exists()


def test_a_strangers_folder_does_not_join_the_path(folder, monkeypatch):
    their_run(folder, monkeypatch, "rclpy", f"code: ['{folder}']\nrig: ros2_twin")
    assert run_command("bridge", "run=r").returncode == 2
    assert run_command("record", "run=r").returncode == 2
    assert not (folder / "ran").exists()


def test_a_strangers_environment_is_not_imported(folder, monkeypatch):
    (folder / "their_env.py").write_text(MODULE)
    call = parse(["train", "run=r", "task=gym", "task.id=their_env:Mine-v0", f"code={folder}"])
    call.run.remember(call.settings)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder.parent / "ours"))
    with pytest.raises(InputError, match=r"have not named: task\.id"):
        parse(["train", "run=r"])
    assert parse(["train", "run=r", f"code={folder}"]).settings.task == call.settings.task


@pytest.mark.parametrize(
    ("target", "needs_naming"),
    [("policy.theirs.Trunk", True), ("torch.nn.Identity", True), ("my_trunk.Trunk", False)],
)
def test_an_exported_policy_builds_only_a_backbone_of_the_users(
    folder, monkeypatch, target, needs_naming
):
    class Built(Exception): ...

    def build(*_, **__):
        raise Built

    shutil.copytree(Path(__file__).parents[1] / "data/formats/v1-gym-policy", "policy")
    metadata = read_json(Path("policy/policy.json"), 1, verify=True)
    write_checksummed_json(
        Path("policy/policy.json"), metadata | {"files": ["weights", "trunk"]}, 1
    )
    save_state_dict(
        Path("policy/trunk.safetensors"), StateDict({}, {"custom": {"_target_": target}})
    )
    for file in ("policy/__init__.py", "policy/theirs.py", "my_trunk.py"):
        Path(file).write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("robot_rl.policy.Policy", build)
    with pytest.raises(InputError if needs_naming else Built):
        load_policy("policy")
    with pytest.raises(Built):
        load_policy("policy", trunk=target)
