"""A key that is given takes effect or is refused, and sizes have limits."""

import re

import pytest

from builders import settings
from robot_rl.agents.config import for_robot
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_with_a_gripper_the_general_keys_take_effect():
    keys = "imitation_weight=0", "target_entropy=-2", "pretrain_updates=9", "keypoints.focus=3"
    chosen = settings("task=usb_pick_insert", "agent=rlpd", *(f"agent.{key}" for key in keys))
    own = chosen.agent.gripper
    assert (own.imitation_weight, own.toggle_imitation_weight) == (0, 0)
    assert (own.target_entropy, own.pretrain_updates) == (-2, 9)
    config = for_robot(chosen)
    assert (config.sac.target_entropy, config.pretrain_updates) == (-2, 9)
    assert (config.sac.imitation_weight, config.dqn.imitation_weight) == (0, 0)
    assert (config.keypoint_focus, config.keypoint_readings) == (3, 0)


def test_a_key_for_the_gripper_outranks_the_general_one_and_a_stored_run_keeps_its_own():
    words = "task=usb_pick_insert", "agent.gripper.target_entropy=-4", "agent.target_entropy=-2"
    call = parse(["record", "run=r", "agent=rlpd", *words])
    call.run.remember(call.settings)
    assert call.settings.agent.gripper.target_entropy == -4
    assert parse(["record", "run=other", "--config=r/config.yaml"]).settings == call.settings


def test_redq_has_no_imitation_or_guidance():
    agent = settings("agent=redq").agent
    assert agent.guidance_weight == agent.imitation_weight == agent.gripper.imitation_weight == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("agent=rlpd agent.gripper.toggle_penalty=0.1", "since the task has no gripper"),
        ("agent=bc agent.discount=0.5", "since agent=bc has no critic"),
        ("agent=hil_serl agent.keypoints.per_camera=4", "no goal-pose regressor"),
        ("agent.use_cameras=false agent.guidance_weight=1", "agent.use_cameras is false"),
        ("agent.use_cameras=false agent.base_policy.goal_pull=0.1", "agent.use_cameras is false"),
        ("agent.warm_up_steps=5", "there is no init="),
        ("guide.share=0.5", "guide.policy is null"),
        ("agent=bc agent.pretrain_updates=0", "learns nothing"),
        ("agent.guidance_weight=1", "it is a key of agent=rlpd"),
        ("agent.target_entropy=-2", "it is a key of agent=rlpd"),
        ("agent=rlpd agent.base_policy.keypoints=4", "agent=rlpd has no base policy"),
        ("agent=bc agent.batch_size=8", "agent=bc has only the base policy"),
        ("agent.vision=keypoints", "Add agent=rlpd"),
        ("agent.use_demos=false", "agent=rlpd can do without"),
        ("agent.batch_size=1000000000", "agent.batch_size must be at most 16,384"),
        ("agent.hidden_sizes=[1000000]", "agent.hidden_sizes must be at most"),
        ("agent.critics=100 agent.hidden_sizes=[4096,4096]", "an update would take"),
        ("agent.replay_steps=1e12", "agent.replay_steps must be at most"),
        ("agent.keypoints.first_updates=1e10", "first_updates must be at most"),
        ("task.max_steps=90000", "an episode's frames would take"),
        (f"task.cameras=[{','.join(f'c{i}' for i in range(9))}]", "the limit is 8"),
        (f"task.cameras=[{'c,' * 50_000}c]", "over the limit of 4,096 characters"),
        (f"task.cameras={'[' * 2000}{']' * 2000}", "nests too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_it_is_refused_before_anything_is_written(line, cause, tmp_path):
    with pytest.raises(InputError, match=re.escape(cause)):
        parse(["record", "run=r", *line.split()])
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"task: {{cameras: [{'c,' * 1_000_000}]}}", "over the limit of 128 KiB"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "over 20,000 values",
        ),
        ("task: &a {cameras: *a}", "nests over 30 deep"),
        (f"task: {'[' * 5000}{']' * 5000}", "is not YAML"),
    ],
    ids=["long", "aliases", "endless", "deep"],
)
def test_a_file_past_the_limits_is_refused(text, cause, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        parse(["record", "run=r", "--config=a.yaml"])


def test_a_run_stored_past_a_limit_opens_and_can_be_corrected():
    run = parse(["record", "run=r"]).run
    run.remember(settings("agent.batch_size=1000000000"))
    assert parse(["info", "run=r"]).settings.agent.batch_size == 10**9
    with pytest.raises(InputError, match="at most"):
        parse(["train", "run=r"])
    assert parse(["train", "run=r", "agent.batch_size=64"]).settings.agent.batch_size == 64
