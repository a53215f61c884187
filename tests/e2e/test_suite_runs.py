"""The kinds of task and agent, through the commands."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_equal

from builders import SMALL_RUN, in_process, robot_rl, run_command
from robot_rl import load_policy
from robot_rl.cli.arguments import parse
from robot_rl.core.state_dict import by_direction
from robot_rl.data.checkpoints import checkpoint_files, load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.state_dict_file import load_state_dict

TINY = (*SMALL_RUN, "vision.augmented_copies=0")
CLONING = [key for key in TINY if "batch_size" not in key]


@pytest.mark.slow
def test_a_reset_free_run_trains_two_policies_and_resumes_exactly(tmp_path):
    run, folder = f"run={tmp_path}", tmp_path / "checkpoints"
    keys = (
        "task=object_relocate",
        "record.near_misses_per_success=0",
        "agent.keypoints.first_updates=20",
    )
    assert robot_rl("record", run, "episodes=3", *TINY, *keys)["successes"] == 6
    assert "test" in robot_rl("classifier", run)["backward"]
    assert len(by_direction(load_state_dict(tmp_path / "classifier" / "model.safetensors"))) == 2
    robot_rl("train", run, "steps=330", "operator.scripted.patience_s=0.3")
    episodes = EpisodeStore(tmp_path / "episodes").without_images()
    for before, after in zip(episodes, episodes[1:], strict=False):  # noqa: RUF007
        assert (after.direction != before.direction) == (before.end == "success")
    uninterrupted = load_latest_checkpoints(folder)
    for direction, checkpoint in uninterrupted.items():
        own = [e.steps for e in episodes if (e.kind, e.direction) == ("online", direction)]
        assert checkpoint.learned_steps == sum(own) > 0
        assert checkpoint.agent["critics/bias2"].any()

    for newer in checkpoint_files(folder)[1:]:
        newer.unlink()
    robot_rl("train", run)
    for direction, checkpoint in load_latest_checkpoints(folder).items():
        assert_equal(vars(checkpoint), vars(uninterrupted[direction]))

    in_process("export", run, "format=policy", f"to={tmp_path / 'policy'}")
    policy = load_policy(tmp_path / "policy")
    seen = EpisodeStore(tmp_path / "episodes").load(episodes[0].id).observation(0)
    observation = vars(seen) | {"tool_poses": [seen.tool_pose.as_array()]}
    forward = policy.act(observation, sample=False)
    policy.reset("backward")
    assert forward.shape == (7,) and not np.allclose(forward, policy.act(observation, sample=False))


@pytest.mark.slow
def test_a_pose_threshold_rewards_hg_dagger_with_no_classifier(tmp_path):
    run = f"run={tmp_path}"
    reward = "{classifier:false,pose:{position_m:[0.5,0,0.05],within_m:[0.03,0.03,0.008]}}"
    keys = "agent=hg_dagger", "agent.pretrain_updates=20", f"task.reward={reward}"
    robot_rl("record", run, "episodes=2", "record.near_misses_per_success=0", *CLONING, *keys)
    report = robot_rl("train", run, "steps=150", "operator.scripted.patience_s=0.3")
    assert report["human_steps"] > 0 and report["updates"] == 20 + 150
    online = EpisodeStore(tmp_path / "episodes").without_images()[2:]
    assert "success" in [item.end for item in online]
    for item in online:
        assert (item.judge, item.end == "success") == ("pose", item.tool_poses[-1, 2] <= 0.058)
    assert "has no classifier" in run_command("eval", run, "judge=classifier").stderr


def test_behaviour_cloning_is_fitted_without_moving_the_arm(classified_run):
    run = f"run={classified_run}"
    small = [key for key in CLONING if key.startswith("agent.")]
    report = robot_rl("train", run, "agent=bc", *small, "agent.pretrain_updates=40")
    assert (report["steps"], report["updates"]) == (0, 40)
    (checkpoint,) = load_latest_checkpoints(classified_run / "checkpoints").values()
    assert checkpoint.head["base/bias2"].any() and not checkpoint.agent


def test_demonstrations_of_another_action_layout_are_refused(classified_run, tmp_path):
    run = tmp_path / "usb"
    robot_rl("record", f"run={run}", "task=usb_pick_insert", "episodes=1", *TINY)
    stray = shutil.copy(sorted((classified_run / "episodes").glob("*.npz"))[-1], run / "episodes")
    for command in ("record", "classifier"):
        done = run_command(command, f"run={run}")
        assert done.returncode == 2
        assert f"{stray} has actions of 6 numbers, and task.gripper" in done.stderr


def test_record_reports_on_held_out_demonstrations_and_fixes_no_vision_setting(tmp_path):
    keys = "task=push_puck", "record.near_misses_per_success=0", "agent.pretrain_updates=750"
    call = parse(["record", f"run={tmp_path}", "episodes=10", *TINY, *keys])
    result = call.carry_out()
    assert 0.3 < result.json["held_out"]["forward"]["held_out"] < 1
    assert "of the variation in held-out demonstrations" in result.text
    assert not call.run.encoder_file.exists() and not call.run.cache_dir.exists()


@pytest.mark.slow
def test_rlpd_trains_its_dqn_on_a_task_with_a_gripper(tmp_path):
    run, small = f"run={tmp_path}", [key for key in TINY if "base_policy" not in key]
    keys = "task=usb_pick_insert", "agent=rlpd", "record.near_misses_per_success=0"
    keys += ("task.axes=[x,y,z,rz]",)
    in_process("record", run, "episodes=3", *small, *keys)
    in_process("classifier", run)
    assert robot_rl("train", run, "steps=20")["updates"] == 100 + 2 * 20
    (checkpoint,) = load_latest_checkpoints(tmp_path / "checkpoints").values()
    assert any(name.startswith("grip/target") for name in checkpoint.agent)
    assert in_process("eval", run, "episodes=1")["episodes"] == 1
