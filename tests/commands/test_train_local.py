import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import robot_rl as api
from builders import in_process, robot_rl
from robot_rl.agents.gym_encoder import GymEncoder
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.envs.gym_spaces import Spaces
from robot_rl.learner.trainer import Trainer

QUICK = "agent.hidden_sizes=[32,32]", "agent.batch_size=64", "agent.random_steps=100"
EAGER = "agent.learning_rate=3e-3", "agent.initial_temperature=0.05", "agent.discount=0.9"
DOT = "task=gym", "task.id=dot_env:Dot-v0", *QUICK, *EAGER


def episodes(run):
    store = EpisodeStore(run / "episodes")
    return [store.load(name) for name in store.paths]


@pytest.mark.parametrize("pixels", [False, True])
def test_it_learns_and_its_policy_leaves_with_the_same_actions(tmp_path, pixels):
    run = f"run={tmp_path / 'run'}"
    words = run, *DOT, f"task.kwargs.pixels={pixels}", "task.image_size_px=48"
    assert in_process("train", *words, "steps=0")["updates"] == 0
    assert in_process("eval", run, "episodes=20")["successes"] <= 4
    assert in_process("train", run, "steps=1200")["updates"] == 1100
    assert in_process("eval", run, "episodes=20")["successes"] >= 16
    in_process("export", run, "format=policy", f"to={tmp_path / 'policy'}")
    in_process("export", run, "format=lerobot", "rollouts=2", f"to={tmp_path / 'set'}")
    in_process("import", f"source={tmp_path / 'set'}", f"run={tmp_path / 'next'}")
    shown, policy = episodes(tmp_path / "next")[0], api.load_policy(tmp_path / "policy")
    if pixels:
        seen = {"pixels": {"top": shown.images["pixels.top"][0].transpose(2, 0, 1)}, "lamp": 2}
    assert shown.end == "success"
    assert policy.act(seen if pixels else shown.state["state"][0]) == pytest.approx(
        shown.actions[0]
    )
    report = in_process("train", f"run={tmp_path / 'next'}", *words[1:], "steps=5")
    assert report["demo_steps"] == sum(e.steps for e in episodes(tmp_path / "next")[:2])


def test_resuming_makes_up_the_updates_that_a_kill_lost(tmp_path):
    run = tmp_path / "run"
    in_process("train", f"run={run}", *DOT, "steps=120")
    early = shutil.copytree(run / "checkpoints", tmp_path / "early")
    in_process("train", f"run={run}", "steps=150")
    shutil.rmtree(run / "checkpoints")
    early.rename(run / "checkpoints")
    assert in_process("train", f"run={run}")["updates"] == 50
    listed = in_process("info", f"run={run}", "verify=true")
    assert sum(e["steps"] for e in listed["episodes"]) == 150 and not listed["damaged"]
    with pytest.raises(InputError, match="was made for another task"):
        in_process("train", f"run={run}", "task.id=Pendulum-v1")
    with pytest.raises(InputError, match="record is for a robot's task"):
        in_process("record", f"run={run}")


def test_only_a_terminated_episode_ends_the_return_live_and_when_resumed(tmp_path, monkeypatch):
    buffers, save = [], Trainer.checkpoint
    monkeypatch.setattr(
        Trainer, "checkpoint", lambda self: buffers.append(self.replay) or save(self)
    )
    in_process("train", f"run={tmp_path}", *DOT[:-1], "agent.discount=0.5", "steps=99", "seed=1")
    in_process("train", f"run={tmp_path}")
    live, resumed = (buffers[i].online.take(slice(None)) for i in (0, -1))
    assert buffers[0] is not buffers[-1]
    np.testing.assert_equal(live.columns, resumed.columns)
    stored = episodes(tmp_path)
    last_discounts = live.discounts[np.cumsum([e.steps for e in stored]) - 1]
    found = set(zip([e.end for e in stored], last_discounts, strict=True))
    assert found == {("success", 0), ("timeout", 0.5), ("abort", 0.5)}
    assert 0.8 < np.abs(live.actions).max() <= 1


def test_a_mujoco_task_runs_and_logs_to_wandb_offline(tmp_path):
    words = "task=gym", "task.id=Hopper-v5", *QUICK, "wandb.project=hop", "wandb.mode=offline"
    assert robot_rl("train", "run=run", *words, "steps=150", cwd=tmp_path)["updates"] == 50
    (log,) = tmp_path.glob("run/metrics/wandb/offline-run-*/*.wandb")
    assert b"episode/return" in log.read_bytes() and b"learner/critic_loss" in log.read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_units_of_an_observation_do_not_matter(tmp_path):
    def actions(scale):
        run = tmp_path / str(scale)
        in_process("train", f"run={run}", *DOT, f"task.kwargs.scale={scale}", "steps=130")
        in_process("export", f"run={run}", "format=policy", f"to={run}.policy")
        policy = api.load_policy(f"{run}.policy")
        return np.array([policy.act(scale * (place + 3)) for place in np.eye(2) - 0.5])

    in_metres = actions(1)
    assert np.abs(in_metres[0] - in_metres[1]).max() > 0.1
    assert actions(1024) == pytest.approx(in_metres, abs=1e-3)


def test_the_scale_is_the_datas_and_a_constant_field_stays_near_zero():
    encoder, rng = GymEncoder({"state": 3}, 0), np.random.default_rng(0)
    for _ in range(50):
        raw = rng.normal([500, 0, 0.1], [20, 1e-6, 0], (1, 256, 3)).astype("f4")
        scaled = encoder.prepare(Batch(raw, None, None, raw, *[None] * 5), rng).observations[
            0, :, :3
        ]
    assert scaled.mean(axis=0) == pytest.approx([0, 0, 0], abs=0.2)
    assert scaled.std(axis=0) == pytest.approx([1, 1, 0], abs=0.15)


def test_a_run_from_before_scaling_goes_on_unscaled(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "data/formats/v1-gym", tmp_path / "run")
    before = load_latest_checkpoints(run / "checkpoints")["forward"]
    in_process("train", f"run={run}", f"steps={before.learned_steps + 5}")
    after = load_latest_checkpoints(run / "checkpoints")["forward"]
    assert (after.updates, after.head) == (before.updates + 5, {})


@pytest.mark.parametrize(
    ("box", "cameras"),
    [
        (spaces.Box(0, 255, (40, 60, 3), np.uint8), 1),
        (spaces.Box(0, 255, (40, 60), np.uint8), 1),
        (spaces.Box(0, 1, (1, 40, 60)), 1),
        (spaces.Box(0, 255, (4, 40, 60), np.uint8), 4),
        (spaces.Box(0, 255, (2, 40, 60, 3), np.uint8), 2),
        (spaces.Box(-1, 1, (20, 20)), 0),
    ],
)
def test_images_in_each_form(box, cameras):
    env = gymnasium.make("Pendulum-v1")
    env.observation_space = box
    images = Spaces.of(env, 32).read(box.high).images
    assert [frame.shape for frame in images.values()] == [(32, 32, 3)] * cameras
    assert all(frame.min() == 255 for frame in images.values())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs an environment"),
        (["task.id=Pendulm-v1"], "Did you mean"),
        (["task.id=CartPole-v1"], r"bounded Box of actions, and this has Discrete\(2\)"),
        (["task.id=Pendulum-v1", "task.kwargs.gravity=3"], "gravity"),
        (["task.id=Pendulum-v1", "robot_minutes=3"], "takes no robot_minutes"),
        (["task.id=Pendulum-v1", "rig=fr3"], "takes no rig"),
        (["task.id=Pendulum-v1", "agent=bc"], "Choices: auto, redq, residual, sac"),
    ],
)
def test_what_it_cannot_do_is_refused_before_a_run_is_made(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        in_process("train", "task=gym", "pace=fast", "operator=none", *words)
    assert not any(Path().iterdir())
