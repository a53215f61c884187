import os
import shutil
import types
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_equal

from builders import episode, run_command, settings
from robot_rl.agents import residual
from robot_rl.agents.base_policy.encoder import BasePolicyEncoder
from robot_rl.agents.config import for_robot
from robot_rl.agents.encoders import StateEncoder
from robot_rl.agents.plugins import NO_PLUGINS
from robot_rl.cli.arguments import parse
from robot_rl.core.state_dict import under
from robot_rl.data.checkpoints import checkpoint_files, load_latest_checkpoints, save_checkpoints
from robot_rl.data.episode_file import summary_of
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Labels, Review, load_labels
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.robot_trainers import robot_trainer
from robot_rl.learner.trainer import Trainer
from robot_rl.policy import Policy
from robot_rl.transport.messages import Message, Weights
from robot_rl.transport.wire import decode, encode
from robot_rl.vision.features import FeatureCache


def latest(directory):
    return load_latest_checkpoints(directory)["forward"]


def contents(replay):
    return [buffer.take(slice(None)).columns for buffer in (replay.online, replay.demo)]


def opened(path):
    call = parse(["info", f"run={path}"])
    store = EpisodeStore(call.run.episodes_dir)
    return call.settings, FeatureCache(call.run, call.settings, store), store.summaries()


def test_resuming_in_a_new_process_past_damaged_files_gives_the_very_same_state(trained_run):
    checkpoints = trained_run / "checkpoints"
    uninterrupted = latest(checkpoints)
    training = robot_trainer(*opened(trained_run), None, load_labels(RunDirectory(trained_run)))
    while training.learned_steps < 205:
        training.train_step()
    assert training.checkpoint().head_fitted_at_steps > 0
    shutil.rmtree(checkpoints)
    save_checkpoints(checkpoints, {"forward": training.checkpoint()})
    damaged = checkpoints / "000000440.safetensors"
    damaged.write_bytes(checkpoint_files(checkpoints)[0].read_bytes()[:1000])
    os.truncate(trained_run / "classifier" / "model.safetensors", 1000)
    (trained_run / "encoder.safetensors").write_bytes(b"")
    done = run_command("learner", f"run={trained_run}")
    assert done.returncode == 0 and f"{damaged} is damaged" in done.stderr
    assert (trained_run / "damaged" / "checkpoints" / damaged.name).exists()
    assert_equal(vars(latest(checkpoints)), vars(uninterrupted))


def test_after_a_sync_actor_and_learner_choose_the_same_action(trained_run):
    settings, cache, episodes = opened(trained_run)
    checkpoint, last = latest(trained_run / "checkpoints"), cache.store.load(episodes[-1].id)
    sent = encode(
        Weights(robot_trainer(settings, cache, episodes, checkpoint, Labels()).policy(), 0, 0)
    )
    features = cache.get(last)
    policy = Policy(
        settings.task, decode(sent, Message).policy, lambda _: features[2], np.random.default_rng(0)
    )
    on_actor = policy.act(last.observation(2))
    inputs = BasePolicyEncoder(settings.task, checkpoint.head, NO_PLUGINS).encode(last, features)[2]
    noise = np.random.default_rng(0).normal(size=6)
    on_learner = residual.act(under("residual", checkpoint.agent), inputs, noise)
    assert_allclose(on_actor, on_learner, atol=1e-4)


def test_replay_follows_the_labels_while_training_runs(trained_run):
    settings, cache, episodes = opened(trained_run)
    checkpoint = latest(trained_run / "checkpoints")
    training = robot_trainer(settings, cache, episodes, checkpoint, Labels())
    first = next(episode for episode in episodes if episode.kind == "online")

    def online_returns(reviews):
        training.relabel(Labels(reviews))
        ring = training.replay.online
        return ring.take(np.arange(len(ring))).returns.tolist()

    before = online_returns({})
    paid = online_returns({first.id: Review(verdict="success", success_frame=1)})
    assert paid == [1, *before[first.steps :]]
    assert online_returns({first.id: Review(dropped=True)}) == before[first.steps :]
    assert online_returns({}) == before
    nothing_left = Labels({episode.id: Review(dropped=True) for episode in episodes})
    training = robot_trainer(
        settings, cache, episodes, replace(checkpoint, owed_steps=5), nothing_left
    )
    while training.has_work:
        training.train_step()
    assert training.learned_steps == 235


def test_the_cache_is_safe_to_delete(trained_run):
    _, cache, episodes = opened(trained_run)
    before = cache.copies(episodes[0]), cache.get(episodes[-1])
    shutil.rmtree(trained_run / "cache")
    assert_equal(cache.copies(episodes[0]), before[0])
    assert_allclose(cache.get(episodes[-1]), before[1], atol=0.02)  # The actor made these, live.


def test_features_that_are_cut_or_not_finite_are_made_again(trained_run):
    _, cache, (first, second, *_) = opened(trained_run)
    before = cache.get(first), cache.get(second)
    np.save(cache.directory / f"{first.id}-0.npy", np.full_like(before[0], np.inf))
    os.truncate(cache.directory / f"{second.id}-0.npy", 200)
    assert_equal((cache.get(first), cache.get(second)), before)


def test_a_lost_episode_leaves_replay_and_returns_without_more_updates(trained_run):
    settings, cache, episodes = opened(trained_run)
    checkpoint, lost = latest(trained_run / "checkpoints"), episodes[-2]
    whole = robot_trainer(settings, cache, episodes, checkpoint, Labels()).replay
    training = robot_trainer(settings, cache, [*episodes[:-2], episodes[-1]], checkpoint, Labels())
    assert len(training.replay.online) == 230 - lost.steps
    training.add(lost)
    assert not training.has_work
    assert_equal(contents(training.replay), contents(whole))


def test_cloning_sees_successful_demonstrations_and_interventions_only():
    shown = episode("hhhh", "success", "demo")
    items = [shown, episode("hhhh", "abort", "demo"), episode("pphhp", "timeout")]
    source = types.SimpleNamespace(
        load={item.id: item for item in items}.get, get=lambda item, copy: np.zeros(item.steps + 1)
    )
    chosen = settings("agent=rlpd", "agent.method=hg_dagger", "vision.augmented_copies=0")
    trainer = Trainer(for_robot(chosen), StateEncoder(chosen.task), source, Labels(), 0)
    trainer.begin(list(map(summary_of, items)))
    trainer.train_step()
    assert (len(trainer.replay.demo), len(trainer.replay.online)) == (6, 0)


def test_a_checkpoint_that_is_not_finite_is_passed_over(trained_run, capsys):
    sound = latest(directory := trained_run / "checkpoints")
    agent = sound.agent | {"log_temperature": np.array(np.nan)}
    save_checkpoints(directory, {"forward": replace(sound, agent=agent, updates=999)})
    assert latest(directory).updates == sound.updates
    assert "000000999.safetensors is damaged (it holds numbers" in capsys.readouterr().err


def test_the_best_checkpoint_stays_when_later_ones_are_worse(trained_run):
    best, directory = latest(trained_run / "checkpoints"), trained_run / "checkpoints" / "best"
    assert latest(directory).updates == best.updates
    save_checkpoints(directory, {"forward": replace(best, updates=2, recent_successes=20)}, kept=1)
    assert run_command("learner", f"run={trained_run}").returncode == 0
    assert [file.stem for file in checkpoint_files(directory)] == ["000000002"]


def test_old_checkpoints_go_but_the_users_copy_stays(trained_run):
    directory = trained_run / "checkpoints"
    checkpoint = latest(directory)
    shutil.copy(checkpoint_files(directory)[0], directory / "best.safetensors")
    for updates in (1000, 2000, 3000):
        later = type(checkpoint)(**vars(checkpoint) | {"updates": updates})
        save_checkpoints(directory, {"forward": later})
    names = sorted(path.stem for path in directory.iterdir())
    assert names == ["000001000", "000002000", "000003000", "best", "best"]
