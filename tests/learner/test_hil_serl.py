import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from builders import in_process, robot_rl, settings
from robot_rl import load_policy
from robot_rl.agents.agent import Agent
from robot_rl.agents.config import for_robot
from robot_rl.agents.encoders import PoolingEncoder
from robot_rl.agents.pooling import embedded, init_pooling
from robot_rl.agents.replay_buffer import Batch
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_labels
from robot_rl.learner.robot_trainers import robot_trainer
from robot_rl.policy import Policy
from robot_rl.vision.augmentation import shifted
from robot_rl.vision.features import FeatureCache, run_features

SMALL = "agent=hil_serl", "agent.hidden_sizes=[16]", "agent.batch_size=4"


def test_a_shift_moves_all_cameras_alike_by_up_to_four_pixels():
    frames = np.zeros((300, 2, 16, 16, 3), np.uint8)
    frames[:, :, 8, 8] = 255
    moved = shifted(frames, np.random.default_rng(0))
    assert_equal(moved[:, 0], moved[:, 1])
    _, rows, columns = np.nonzero(moved[:, 0, :, :, 0])
    assert set(rows) == set(columns) == set(range(4, 13)) and (rows != columns).any()


def test_pooling_keeps_the_state_and_each_camera_apart():
    rng = np.random.default_rng(0)
    pooling, rows = init_pooling(rng, 2, 4, 3), np.tile(rng.normal(size=5 + 24), (2, 1))
    rows[1, -12:] = rows[1, -12:][::-1].copy()
    first, second = embedded(pooling, rows)
    assert_allclose(first[:5], rows[0, :5], atol=1e-6)
    assert_allclose(first[:261], second[:261], atol=1e-6)
    assert np.abs(first[261:] - second[261:]).mean() > 0.1


def test_the_critic_learns_a_reward_that_shows_only_in_the_maps():
    chosen, rng = settings(*SMALL, "task=usb_pick_insert"), np.random.default_rng(0)
    encoder = PoolingEncoder(chosen.task)
    encoder.maps_shape = 1, 4, 2
    agent = Agent(for_robot(chosen), encoder, rng)
    before, none = agent.to_arrays(), np.zeros((2, 32), "f4")
    for _ in range(200):
        rows = np.pad(rng.normal(size=(2, 32, 8)), ((0, 0), (0, 0), (encoder.size, 0))).astype("f4")
        paid, motions = (rows[..., -1] > 0).astype("f4"), np.zeros((2, 32, 6), "f4")
        batches = Batch(rows, motions, paid, rows, none, none, none[..., None], none, none)
        metrics = agent.update(batches, rng)
    assert metrics["critic_loss"] < 0.1 and metrics["gripper_loss"] < 0.17  # Blind, 0.25.
    for name in ("pooling/kernels", "target_pooling/kernels"):
        assert np.abs(agent.to_arrays()[name] - before[name]).max() > 1e-3


@pytest.mark.slow
def test_it_trains_and_resumes_exactly(tiny_run):
    shutil.rmtree(tiny_run / "checkpoints")
    for file in sorted(tiny_run.glob("episodes/*.npz"))[3:]:
        file.unlink()
    assert robot_rl("train", f"run={tiny_run}", *SMALL, "steps=6")["updates"] == 12
    call, store = parse(["info", f"run={tiny_run}"]), EpisodeStore(tiny_run / "episodes")
    cache, checkpoint = FeatureCache(call.run, call.settings, store), None
    for steps in (3, 6):
        training = robot_trainer(
            call.settings, cache, store.summaries(), checkpoint, load_labels(call.run)
        )
        while training.learned_steps < steps:
            training.train_step()
        checkpoint = training.checkpoint()
    assert checkpoint.agent["pooling/kernels"].shape == (2, 1, 512, 8) and not checkpoint.head
    assert_equal(
        checkpoint.agent, load_latest_checkpoints(call.run.checkpoints_dir)["forward"].agent
    )
    in_process("export", f"run={tiny_run}", "format=policy", f"to={tiny_run / 'policy'}")
    first, noise = store.load(next(iter(store.paths))).observation(0), np.random.default_rng(0)
    features = run_features(call.run, call.settings, call.settings.task.cameras)
    wanted = Policy(call.settings.task, training.policy(), features, noise).act(first)
    saved = load_policy(tiny_run / "policy", seed=0)
    assert_allclose(saved.act({"images": first.images, "state": first.state}), wanted, atol=1e-6)


def test_guidance_without_keypoints_is_refused():
    with pytest.raises(InputError, match="agent=hil_serl sets"):
        settings("agent.vision=pooling")
