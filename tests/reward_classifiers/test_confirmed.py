import numpy as np
import pytest

from builders import episode
from robot_rl.reward_classifiers.confirmed import confirmed_successes, unlike_confirmed


def look(seed, lit=0.0):
    return np.random.default_rng(seed).normal(lit, 1, (1, 8, 8, 4))


def confirmed(pause_steps=0, start_lit=0):
    demos = [episode("h" * (30 + pause_steps), "success", "demo") for _ in range(5)]
    for demo in demos:
        demo.actions[:pause_steps] = 0
    looks = {
        demo.id: np.stack([look(seed, start_lit), look(seed)]) for seed, demo in enumerate(demos)
    }
    labelled = [(demo, np.arange(demo.steps + 1) == demo.steps, None) for demo in demos]
    return confirmed_successes(labelled, lambda demo: looks[demo.id])


@pytest.mark.parametrize(
    ("steps", "lit", "how"), [(15, 0, None), (200, 0, None), (5, 0, "short"), (30, 2, "unfamiliar")]
)
def test_only_a_far_shorter_or_unfamiliar_success_is_unlike_the_confirmed_ones(steps, lit, how):
    assert unlike_confirmed(episode("p" * steps), look(9, lit), confirmed()) == how


def test_a_look_far_nearer_to_the_successes_than_to_the_start_is_familiar():
    assert unlike_confirmed(episode("p" * 30), look(9, 2), confirmed(start_lit=6)) is None


def test_a_policy_is_not_held_to_a_persons_pauses():
    assert unlike_confirmed(episode("p" * 15), look(9), confirmed(pause_steps=60)) is None
