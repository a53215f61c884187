"""Offline RL."""

import numpy as np
import pytest

from builders import episode, in_process, robot_rl
from robot_rl.agents.base_policy.advantages import step_weights
from robot_rl.agents.replay_buffer import transitions
from robot_rl.core.actions import ActionLayout
from robot_rl.core.errors import InputError
from robot_rl.data.checkpoints import load_latest_checkpoints
from robot_rl.data.episode_store import EpisodeStore


def test_steps_towards_the_reward_count_more_than_those_away_even_in_failures():
    rng, walks, episodes = np.random.default_rng(0), [], []
    while len(walks) < 60:  # On a line, with the reward at 10.
        places = np.cumsum([rng.integers(-10, 5), *np.repeat(rng.choice([-1, 1, 1], 8), 3)])
        places = places[: np.argmax(places >= 10) + 1 if places.max() >= 10 else None]
        walk = episode("h" * (len(places) - 1), "success" if places[-1] >= 10 else "timeout")
        walks.append((np.diff(places), walk.end))
        episodes.append(transitions(walk, places[:, None] / 3, 1, 0.95, ActionLayout()))
    weights = step_weights(episodes, 1500, rng)

    def mean(move, end):
        pairs = zip(walks, weights, strict=True)
        return np.concatenate([w[moves == move] for (moves, own), w in pairs if own == end]).mean()

    assert mean(1, "timeout") > 2 * mean(-1, "success")


def test_it_needs_no_classifier_uses_failures_and_train_goes_on_from_it(classified_run, tmp_path):
    run, checkpoints = f"run={classified_run}", classified_run / "checkpoints"
    (classified_run / "classifier").rename(tmp_path / "classifier")
    result = in_process("pretrain", run, "agent.offline_updates=40")
    (tmp_path / "classifier").rename(classified_run / "classifier")
    stored = EpisodeStore(classified_run / "episodes").summaries()
    assert result["episodes"] == len(stored) > sum(each.end == "success" for each in stored)
    before = load_latest_checkpoints(checkpoints)["forward"]
    with pytest.raises(InputError, match="has begun training"):
        in_process("pretrain", run)

    assert robot_rl("train", run, "steps=130")["updates"] == result["updates"] + 130
    first = EpisodeStore(classified_run / "episodes").without_images()[len(stored)]
    assert set(first.weights_versions) == {result["updates"]}
    after = load_latest_checkpoints(checkpoints)["forward"]
    kept = [name for name in before.head if name.startswith("step_weights/")]
    assert after.head_fitted_at_steps and len(kept) == len(stored)
    assert all(np.array_equal(before.head[name], after.head[name]) for name in kept)
