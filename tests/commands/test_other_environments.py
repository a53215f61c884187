import os
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from builders import in_process, robot_rl
from robot_rl import RobotRlError, load_policy
from robot_rl.agents.gym_encoder import GymEncoder
from robot_rl.core.errors import InputError
from robot_rl.envs.gym_spaces import Spaces

ODD = "run=run", "task=gym", "task.id=odd_envs:Odd-v0", "agent.hidden_sizes=[8]"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("values=4", "returns five, with terminated and truncated"),
        ("reward=[1,2]", "one number as its reward"),
        ("size=0", r"cannot make .*AssertionError.*odd_envs\.py"),
    ],
)
def test_an_environment_that_cannot_work_is_refused_with_the_cause(word, cause):
    with pytest.raises(InputError, match=cause):
        in_process("train", *ODD, f"task.kwargs.{word}", "steps=5")


def test_a_reward_may_be_an_array_of_one():
    assert in_process("train", *ODD, "task.kwargs.reward=[0.5]", "steps=5")["mean_return"] == 2.5


def test_an_action_that_is_not_finite_is_never_sent(monkeypatch):
    words = "train", *ODD, "task.kwargs.size=3e38", "agent.random_steps=0"
    assert in_process(*words, "steps=20")["updates"] == 20  # Scaling copes with these.
    monkeypatch.setattr(GymEncoder, "_scaled", lambda self, vector: np.append(vector, 3))
    with pytest.raises(RobotRlError, match="action is not finite"):
        in_process(*words, "steps=40")
    assert not Path("sent").exists()


def test_it_may_render_with_no_display_and_print_beside_json():
    unset = "MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY"
    env = {name: value for name, value in os.environ.items() if name not in unset}
    words = "task.kwargs.renders=true", f"code={Path(__file__).parents[1]}", "steps=5"
    assert robot_rl("train", *ODD, *words, env=env)["steps"] == 5


@pytest.mark.parametrize("shape", [(32, 32, 2), (32, 32, 4), (32, 32, 6), (2, 32, 32, 5)])
def test_no_channel_is_dropped(shape):
    env = gymnasium.make("Pendulum-v1")
    env.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
    values = np.arange(np.prod(shape) // 32**2).reshape(*shape[:-3], 1, 1, -1)
    images = Spaces.of(env, 16).read(np.broadcast_to(values, shape)).images
    assert np.array_equal(np.unique([*images.values()]), values.ravel())


def test_a_run_that_was_stored_with_fewer_channels_goes_on_with_those(monkeypatch):
    of = Spaces.of
    with monkeypatch.context() as patch:
        patch.setattr(Spaces, "of", lambda *given: replace(of(*given), reads_all_channels=False))
        in_process("train", *ODD, "task.kwargs.channels=6", "task.image_size_px=32", "steps=5")
    assert in_process("train", "run=run", "steps=10")["episodes"] == 2
    in_process("export", "run=run", "format=policy", "to=policy")
    assert load_policy("policy").act(np.zeros((32, 32, 6), np.uint8)).shape == (2,)
