import shutil
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

import robot_rl as api
from builders import in_process, robot_rl
from robot_rl.agents import sac as rlpd
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.replay_buffer import Batch
from robot_rl.commands.gym.experience import episode_rows
from robot_rl.commands.gym.spaces import Spaces
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.settings.compose import compose_any

QUICK = "agent.hidden_sizes=[32,32]", "agent.batch_size=64", "agent.random_steps=100"
EAGER = "agent.learning_rate=3e-3", "agent.initial_temperature=0.05", "agent.discount=0.9"
DOT = "task=gym", "task.id=dot_env:Dot-v0", *QUICK, *EAGER


def episodes(run):
    store = EpisodeStore(run / "episodes")
    return [store.load(name) for name in store.paths]


@pytest.mark.slow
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


def test_only_a_terminated_episode_ends_the_return(tmp_path):
    in_process("train", f"run={tmp_path}", *DOT, "steps=99", "seed=1")
    own = Spaces.of(gymnasium.make("dot_env:Dot-v0"), 48)
    found = {e.end: episode_rows(e, e.state["state"], own, 0.5) for e in episodes(tmp_path)}
    assert {end: rows.discounts[-1] for end, rows in found.items()} == {
        "success": 0,
        "timeout": 0.5,
        "abort": 0.5,
    }
    assert 0.8 < np.abs(found["timeout"].actions).max() <= 1


@pytest.mark.slow
def test_a_mujoco_task_runs_and_logs_to_wandb_offline(tmp_path):
    words = "task=gym", "task.id=Hopper-v5", *QUICK, "wandb.project=hop", "wandb.mode=offline"
    assert robot_rl("train", "run=run", *words, "steps=150", cwd=tmp_path)["updates"] == 50
    (log,) = tmp_path.glob("run/metrics/wandb/offline-run-*/*.wandb")
    assert b"episode/return" in log.read_bytes() and b"learner/critic_loss" in log.read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_sacs_target_has_the_entropy_term():
    chosen = {"task": "gym", "task.id": "x", "agent.hidden_sizes": "[8]"}
    sac, plain = (
        compose_any(chosen | {"agent.entropy_backup": on}).agent.for_updates()
        for on in ("true", "false")
    )
    state, key = rlpd.init_agent(sac, 2, 1, np.random.default_rng(0)), jax.random.PRNGKey(0)
    rows, ones = np.ones((3, 2), "f4"), np.ones(3, "f4")
    batch = Batch(rows, rows[:, :1], ones, rows, 0.5 * ones, *[ones] * 4)
    noise = jax.random.normal(jax.random.split(key)[0], (3, 1))
    gain = rlpd.critic_target(sac, state, batch, key) - rlpd.critic_target(plain, state, batch, key)
    assert np.allclose(gain, -0.5 * squashed_gaussian(state.actor, rows, noise)[1], atol=1e-5)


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
    _, images = Spaces.of(env, 32).read(box.high)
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
        (["task.id=Pendulum-v1", "agent=bc"], "Choices: redq, sac"),
    ],
)
def test_what_it_cannot_do_is_refused_before_a_run_is_made(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        in_process("train", "task=gym", "pace=fast", "operator=none", *words)
    assert not any(Path().iterdir())
