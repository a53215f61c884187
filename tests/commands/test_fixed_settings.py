"""A run's limits can be tightened, and its agent is free until the first update."""

import re
import shutil

import pytest

from builders import in_process, robot_rl
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore

TIGHTER = (
    "task.limits.force_n=40",
    "task.limits.leash_m=0.02",
    "task.limits.leash_rad=0.1",
    "task.limits.rotation_rad=[0.1,0.1,0.1]",
    "task.limits.low_m=[0.49,-0.08,0.04]",
    "task.reset.spread_m=[0.01,0.02,0.02]",
    "task.reset.speed_m_s=0.05",
    "task.reset.timeout_s=24",
)


@pytest.mark.parametrize(
    "command", ["record", "classifier", "train", "learner", "actor", "eval", "export", "demo"]
)
def test_every_command_takes_tighter_limits(tiny_run, command):
    task = parse([command, f"run={tiny_run}", *TIGHTER]).settings.task
    assert (task.limits.force_n, task.limits.low_m[0], task.reset.speed_m_s) == (40, 0.49, 0.05)


def test_the_arm_keeps_to_a_tighter_workspace(tiny_run):
    robot_rl("train", f"run={tiny_run}", "steps=110", "task.limits.low_m=[0.42,-0.08,0.11]")
    episodes = EpisodeStore(tiny_run / "episodes").without_images()
    lowest_m = [episode.tool_poses[:, 2].min() for episode in episodes]
    assert lowest_m[3] < 0.1 and 0.108 < min(lowest_m[5:]) < 0.115


@pytest.mark.parametrize(
    "key",
    [
        "task.limits.force_n=76",
        "task.limits.low_m=[0.43,-0.09,0.04]",
        "task.limits.high_m=[0.58,0.08,0.2]",
        "task.limits.rotation_rad=[0.1,0.1,0.4]",
        "task.reset.speed_rad_s=1",
        "task.reset.spread_m=[0.01,0.01,0.01]",
    ],
)
def test_looser_limits_and_easier_starts_are_refused(tiny_run, key):
    with pytest.raises(InputError, match=re.escape(f"its {key.partition('=')[0]} is")):
        parse(["eval", f"run={tiny_run}", key])


def test_tighter_limits_are_remembered_and_may_return_to_the_first(tiny_run):
    in_process("record", f"run={tiny_run}", "episodes=3", *TIGHTER)
    assert parse(["train", f"run={tiny_run}"]).settings.task.limits.force_n == 40
    parse(["train", f"run={tiny_run}", "task.limits.force_n=75"])
    with pytest.raises(InputError, match=r"is 75\.0, not 76\.0, and limits can only be tightened"):
        parse(["train", f"run={tiny_run}", "task.limits.force_n=76"])


def test_a_robots_run_with_no_update_takes_another_agent(tiny_run):
    shutil.rmtree(tiny_run / "checkpoints")
    for file in sorted(tiny_run.glob("episodes/*.npz"))[3:]:
        file.unlink()
    for size in (8, 5):
        words = "steps=0", f"agent.hidden_sizes=[{size}]", f"agent.batch_size={size}"
        assert in_process("learner", f"run={tiny_run}", *words)["updates"] == 0
    for folder in ("checkpoints", "checkpoints/best"):
        arrays = load_latest_checkpoints(tiny_run / folder)["forward"].agent
        assert any(array.shape == (5,) for array in arrays.values())


def test_a_gymnasium_run_is_tied_to_its_agent_by_the_first_update(tmp_path):
    run = f"run={tmp_path / 'run'}"
    first = "task=gym", "task.id=Pendulum-v1", "agent.hidden_sizes=[8]", "agent.random_steps=10"
    assert in_process("train", run, *first, "steps=5")["updates"] == 0
    other = "agent.hidden_sizes=[4]", "agent.batch_size=8"
    assert in_process("train", run, *other, "steps=12")["updates"] == 2
    assert in_process("info", run, "verify=true")["damaged"] == {}
    with pytest.raises(InputError, match="was trained with another agent"):
        parse(["train", run, "agent.batch_size=16"])


def test_a_tighter_cell_given_only_to_an_actor_is_not_dropped(tiny_run):
    words = "eval", f"run={tiny_run}", "rig=ros2_twin", "rig.bridge.limits.force_n=50"
    with pytest.raises(InputError, match=r"beyond the cell's rig\.bridge\.limits\.force_n"):
        parse(list(words))
    assert parse([*words, "task.limits.force_n=50"]).settings.task.limits.force_n == 50
