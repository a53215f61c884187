import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from builders import robot_rl
from robot_rl.agents.inputs import agent_inputs, head_view
from robot_rl.agents.networks import squashed_gaussian
from robot_rl.agents.policy import NeuralPolicy, heads_from_arrays
from robot_rl.cli.arguments import parse
from robot_rl.core.bundle import under
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.verdicts import Review, Verdicts
from robot_rl.runtime.checkpoints import checkpoint_files, load_latest_checkpoints, save_checkpoints
from robot_rl.runtime.features import FeatureCache
from robot_rl.runtime.training import Training
from robot_rl.transport.messages import Message, Weights
from robot_rl.transport.wire import decode, encode


def latest(directory):
    return load_latest_checkpoints(directory)["forward"]


def opened(path):
    call = parse(["info", f"run={path}"])
    store = EpisodeStore(call.run.episodes_dir)
    return call.settings, FeatureCache(call.run, call.settings, store), store.without_images()


def test_resuming_in_a_new_process_gives_the_very_same_state(trained_run):
    checkpoints = trained_run / "checkpoints"
    uninterrupted = latest(checkpoints)
    training = Training(*opened(trained_run), None, Verdicts())
    while training.learned_steps < 205:
        training.work()
    assert training.checkpoint().head_fitted_at_steps > 0
    shutil.rmtree(checkpoints)
    save_checkpoints(checkpoints, {"forward": training.checkpoint()})
    robot_rl("learner", f"run={trained_run}")
    assert_equal(vars(latest(checkpoints)), vars(uninterrupted))


def test_after_a_sync_actor_and_learner_choose_the_same_action(trained_run):
    settings, cache, episodes = opened(trained_run)
    checkpoint, last = latest(trained_run / "checkpoints"), episodes[-1]
    sent = encode(
        Weights(Training(settings, cache, episodes, checkpoint, Verdicts()).policy(), 0, 0)
    )
    task, features = settings.task, cache.get(last)
    on_actor = NeuralPolicy(task, decode(sent, Message).policy).act(
        last.observation(0), features[0], np.random.default_rng(0)
    )
    view = head_view(task, last.state, last.tool_poses, features)
    inputs = agent_inputs(task, heads_from_arrays(checkpoint.head), last.state, view)[0]
    noise = np.random.default_rng(0).normal(size=6)
    on_learner = squashed_gaussian(under("actor", checkpoint.agent), inputs, noise)[0]
    assert_allclose(on_actor, on_learner, atol=1e-4)


def test_replay_follows_the_verdicts_while_training_runs(trained_run):
    settings, cache, episodes = opened(trained_run)
    checkpoint = latest(trained_run / "checkpoints")
    training = Training(settings, cache, episodes, checkpoint, Verdicts())
    first = next(episode for episode in episodes if episode.kind == "online")

    def online_returns(reviews):
        training.follow(Verdicts(reviews))
        ring = training._replay.online
        return ring.take(np.arange(len(ring))).returns.tolist()

    before = online_returns({})
    paid = online_returns({first.id: Review(verdict="success", success_frame=1)})
    assert paid == [1, *before[first.steps :]]
    assert online_returns({first.id: Review(dropped=True)}) == before[first.steps :]
    assert online_returns({}) == before
    nothing_left = Verdicts({episode.id: Review(dropped=True) for episode in episodes})
    training = Training(settings, cache, episodes, checkpoint, nothing_left)
    training.add(first)
    while training.has_work:
        training.work()
    assert training.learned_steps == 230 + first.steps


def test_the_cache_is_safe_to_delete(trained_run):
    _, cache, episodes = opened(trained_run)
    before = cache.copies(episodes[0]), cache.get(episodes[-1])
    shutil.rmtree(trained_run / "cache")
    assert_equal(cache.copies(episodes[0]), before[0])
    assert_allclose(cache.get(episodes[-1]), before[1], atol=0.02)  # The actor made these, live.


def test_a_checkpoint_whose_episodes_are_gone_is_refused(trained_run):
    settings, cache, episodes = opened(trained_run)
    with pytest.raises(InputError, match="episodes that the checkpoint learned from are missing"):
        Training(
            settings,
            cache,
            episodes[:-1],
            latest(trained_run / "checkpoints"),
            Verdicts(),
        )


def test_old_checkpoints_go_but_the_users_copy_stays(trained_run):
    directory = trained_run / "checkpoints"
    checkpoint = latest(directory)
    shutil.copy(checkpoint_files(directory)[0], directory / "best.safetensors")
    for updates in (1000, 2000, 3000):
        later = type(checkpoint)(**vars(checkpoint) | {"updates": updates})
        save_checkpoints(directory, {"forward": later})
    names = sorted(path.stem for path in directory.iterdir())
    assert names == ["000001000", "000002000", "000003000", "best"]
