import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from builders import fingerprint, robot_rl
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Labels, update_review
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.learner.robot_trainers import robot_trainer
from robot_rl.learner.warm_start import copy_prior, earlier_weights
from robot_rl.vision.features import FeatureCache


@pytest.fixture
def new_run(tiny_run, tmp_path):
    """With the demonstrations of `tiny_run`, but none of its online episodes."""
    run = shutil.copytree(tiny_run, tmp_path / "new")
    shutil.rmtree(run / "checkpoints")
    for file in sorted(run.glob("episodes/*.npz"))[3:]:
        file.unlink()
    return run


def latest(run):
    return load_latest_checkpoints(run / "checkpoints")["forward"]


def begun(run, *keys):
    call = parse(["train", f"run={run}", "agent.keypoints.refit_updates=0", *keys])
    copy_prior(call.run, call.settings)
    store = EpisodeStore(call.run.episodes_dir)
    cache = FeatureCache(call.run, call.settings, store)
    return robot_trainer(call.settings, cache, store.summaries(), None, Labels())


@pytest.mark.slow
def test_the_earlier_policy_runs_unchanged_and_its_run_is_then_not_needed(tiny_run, new_run):
    before, earlier = fingerprint(tiny_run), latest(tiny_run).agent
    keys = f"init={tiny_run}", f"reuse=[{tiny_run}]", "agent.warm_up_steps=5"
    assert robot_rl("train", f"run={new_run}", *keys, "steps=5")["updates"] == 0
    for name, array in latest(new_run).agent.items():
        if name != "key":
            assert_equal(array, 0 if "optimiser/" in name else earlier[name])
    assert fingerprint(tiny_run) == before
    shutil.rmtree(tiny_run)
    report = robot_rl("train", f"run={new_run}", "steps=8")
    assert (report["steps"], report["updates"], len(EpisodeStore(new_run / "prior"))) == (8, 6, 2)
    with pytest.raises(InputError, match="has begun training: its init"):
        parse(["train", f"run={new_run}", "init=null"])


def test_a_head_responds_alike_through_another_runs_features(tiny_run):
    own, turn = (
        load_state_dict(tiny_run / "encoder.safetensors"),
        np.array([[0, 2], [-1, 0.5]], "f4"),
    )
    other = StateDict(own.arrays | {"projection": own.arrays["projection"] @ turn}, own.metadata)
    features, old = np.random.default_rng(0).normal(size=(2, 9)), latest(tiny_run).head
    new = earlier_weights(str(tiny_run), "forward", other)[1]
    for name in ("detectors", "readers"):
        assert_allclose(new[name] @ (turn.T @ features), old[name] @ features, atol=1e-4)


def test_reused_episodes_join_the_demonstrations_once_and_as_reviewed(tiny_run, new_run):
    first, second = EpisodeStore(tiny_run / "episodes").summaries()[3:]
    earlier = parse(["info", f"run={tiny_run}"]).run
    update_review(earlier, first.id, {"verdict": "success", "success_frame": 4})
    update_review(earlier, second.id, {"dropped": True})
    reusing = begun(new_run, f"reuse=[{tiny_run}, {tiny_run}]").replay
    assert reusing.demo.take(np.arange(4)).returns == pytest.approx([0, 0.97**2, 0.97, 1])
    assert (len(reusing.demo) - len(begun(new_run).replay.demo), len(reusing.online)) == (4, 0)


def test_without_demonstrations_replay_starts_empty(new_run):
    assert begun(new_run, "agent.use_demos=false").replay.is_empty


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("init=nowhere", "init: there is no run at"),
        ("reuse=[{old},nowhere]", "reuse: there is no run at"),
        ("init={new}", "has no checkpoint"),
        ("init={old} agent.hidden_sizes=[9]", "its agent.hidden_sizes is [8], not [9]"),
        ("reuse={old} task.step_m=0.01", "its task.step_m is 0.02, not 0.01"),
        ("reuse={old} task.cameras=[wrist_back]", "its task.cameras is"),
        ("reuse={old} agent.method=bc", "reuse= is for RL"),
    ],
)
def test_a_run_that_does_not_fit_is_refused_before_recording(tiny_run, new_run, keys, cause):
    words = keys.format(old=tiny_run, new=new_run).split()
    with pytest.raises(InputError, match=re.escape(cause)):
        parse(["record", f"run={new_run}2", "--config", str(tiny_run / "config.yaml"), *words])


def test_the_default_agent_starts_from_an_earlier_base_policy(trained_run, classified_run):
    earlier = latest(trained_run)
    keys = f"init={trained_run}", f"reuse=[{trained_run}]", "agent.pretrain_updates=0"
    started = begun(classified_run, *keys).checkpoint()
    assert_equal(started.agent["residual/weight0"], earlier.agent["residual/weight0"])
    names = [name for name in earlier.head if name.startswith("base/")]
    assert "base/weight0" in names
    for name in names:
        assert_allclose(started.head[name], earlier.head[name], atol=1e-3)


def test_a_run_of_the_earlier_agent_is_refused_with_the_key_to_add(tiny_run, tmp_path):
    keys = f"--config={tiny_run / 'config.yaml'}", "agent=residual", "agent.hidden_sizes=[8]"
    with pytest.raises(InputError, match=r"Add agent=rlpd\."):
        parse(["record", f"run={tmp_path / 'new'}", *keys, f"init={tiny_run}"])
