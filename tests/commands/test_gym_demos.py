"""The default agent on a Gymnasium task with images and demonstrations, and a user's own parts."""

import shutil
from pathlib import Path

import detour_env
import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_equal

from builders import in_process
from robot_rl import RobotRlError, load_policy
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import checkpoint_files, load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.learner.base_fitting import TrainableBasePolicy

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_agent"
QUICK = (
    *("agent=residual", "agent.pretrain_updates=30", "agent.hidden_sizes=[16]"),
    *("agent.base_policy.refit_updates=5", "agent.base_policy.refit_every_steps=50"),
)


def imported(folder, demos):
    detour_env.write_demos(folder / "demos", demos)
    in_process("import", f"run={folder / 'run'}", f"source={folder / 'demos'}")
    return f"run={folder / 'run'}"


def latest(folder):
    return load_latest_checkpoints(folder / "run" / "checkpoints")["forward"]


def first_observation():
    return gymnasium.make("Detour-v0").reset(seed=0)[0]


def test_a_task_with_a_detour_is_learned_with_no_agent_key(tmp_path, capsys):
    run = imported(tmp_path, 15)
    in_process("train", run, *detour_env.KEYS, "steps=600")
    assert parse(["info", run]).settings.agent.name == "residual"
    assert "held-out demonstrations. That is enough" in capsys.readouterr().err
    assert in_process("eval", run, "episodes=20")["successes"] >= 17


def test_any_agent_key_keeps_sac_and_so_does_a_run_with_no_demonstrations(tmp_path):
    run, bare = imported(tmp_path, 1), f"run={tmp_path / 'bare'}"
    with pytest.raises(InputError, match="it is a key of agent=residual"):
        in_process("train", run, *detour_env.KEYS, "agent.n_step=5", "steps=0")
    with pytest.raises(InputError, match="clones successful demonstrations, and the run has none"):
        in_process("train", bare, *detour_env.KEYS, "agent=residual", "steps=0")
    in_process("train", run, *detour_env.KEYS, "agent.discount=0.99", "steps=0")
    in_process("train", bare, *detour_env.KEYS, "steps=0")
    assert [parse(["info", each]).settings.agent.name for each in (run, bare)] == ["sac", "sac"]


def test_resuming_from_an_earlier_checkpoint_gives_the_very_same_state(tmp_path):
    run, folder = imported(tmp_path, 3), tmp_path / "run" / "checkpoints"
    in_process("train", run, *detour_env.KEYS, *QUICK, "steps=0")
    in_process("train", run, "steps=130")
    uninterrupted = latest(tmp_path)
    assert uninterrupted.head_fitted_at_steps > 0
    checkpoint_files(folder)[-1].unlink()
    in_process("train", run)
    assert_equal(vars(latest(tmp_path)), vars(uninterrupted))


def test_a_success_that_does_not_end_the_episode_is_imitated(tmp_path, monkeypatch):
    run, given = imported(tmp_path, 10), []
    parts = TrainableBasePolicy._parts
    monkeypatch.setattr(
        TrainableBasePolicy,
        "_parts",
        lambda self, episodes, *rest, **more: (
            given.extend(episodes) or parts(self, episodes, *rest, **more)
        ),
    )
    keys = "task.kwargs.terminates=false", "agent.pretrain_updates=500", "steps=120"
    in_process("train", run, *detour_env.KEYS, *QUICK, *keys)
    own = [episode for episode in given if not episode.is_imported]
    assert own and all(e.end != "success" and e.simulator_success for e in own)


def test_the_examples_parts_are_trained_checkpointed_and_exported(tmp_path, monkeypatch):
    run, policy = imported(tmp_path, 3), tmp_path / "policy"
    config = f"--config={shutil.copytree(EXAMPLE, tmp_path / 'code') / 'own_parts.yaml'}"
    in_process("train", run, config, *detour_env.KEYS, *QUICK, "steps=0")
    before = latest(tmp_path)
    in_process("train", run, "steps=70")
    after = latest(tmp_path)
    for name in ("base/encoder/weight", "base/extra_loss/readout"):
        assert np.abs(after.head[name] - before.head[name]).max() > 0
    assert after.agent["custom/actor/offset"].any() and "base/detectors" not in after.head
    assert after.agent["custom/optimiser/0/count"] == 70

    in_process("export", run, "format=policy", f"to={policy}")
    loaded, observation = load_policy(policy), first_observation()
    action = loaded.act(observation)
    loaded._networks["forward"].custom_actor["offset"] = after.agent["custom/actor/offset"] - 0.25
    assert loaded.act(observation) == pytest.approx((action - 0.25).clip(-1, 1), abs=0.13)

    # For another user, it is code that came with the policy.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other"))
    shutil.copy(EXAMPLE / "own_parts.py", policy)
    monkeypatch.syspath_prepend(policy)
    with pytest.raises(InputError, match=r"give load_policy encoder='own_parts\.PooledGrid'"):
        load_policy(policy)
    names = {"encoder": "own_parts.PooledGrid", "agent": "own_parts.RewardWeightedOffset"}
    assert_equal(load_policy(policy, **names).act(observation), action)
    with pytest.raises(InputError, match="would run code that you have not named"):
        in_process("eval", run)


class NanLoss:
    def init(self, rng, embedding_size):
        return {}

    def __call__(self, params, prediction, examples):
        return prediction.embedding.sum() * np.nan


class NanAfter:
    def init(self, observation_size, action_size, rng):
        return {"actor": {"weight": np.zeros(1)}, "count": np.zeros(1)}

    def update(self, state, batch):
        weight = np.where(state["count"] < 40, 0, np.nan)
        return {"actor": {"weight": weight}, "count": state["count"] + 1}, {}

    def act(self, actor, observation, noise):
        assert np.isfinite(actor["weight"]).all()
        return noise


@pytest.mark.parametrize("key", ["extra_loss._target_={}.NanLoss", "custom._target_={}.NanAfter"])
def test_weights_that_are_not_finite_never_act_and_are_not_saved(tmp_path, key):
    run = imported(tmp_path, 2)
    with pytest.raises(RobotRlError, match="training diverged"):
        own = f"agent.{key.format(__name__)}"
        in_process("train", run, *detour_env.KEYS, *QUICK, own, "steps=200")
    assert not checkpoint_files(tmp_path / "run" / "checkpoints")
    assert len(EpisodeStore(tmp_path / "run" / "episodes")) == (2 if "Loss" in key else 4)
