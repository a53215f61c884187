import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from numpy.testing import assert_allclose

from builders import FakeArm, settings, vectors
from robot_rl.core.episode import STATE_FIELDS
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Frame
from robot_rl.envs.rig import Rig

TASK = settings("task.max_steps=3").task
STAY = np.zeros(6)


class BlackCamera:
    def recover(self):
        pass

    def read(self):
        return Frame(np.zeros((128, 128, 3), np.uint8), 0.0)


class FakeReward:
    success = False

    def begin_episode(self):
        pass

    def succeeded(self, observation):
        return self.success


def other_rig():
    """The environment on parts that have nothing to do with the simulator."""
    arm, reward = FakeArm(Pose.from_array([0.5, 0, 0.1, 1, 0, 0, 0])), FakeReward()
    env = Rig(TASK, [arm], dict.fromkeys(TASK.cameras, BlackCamera()), arm).env(reward)
    env.reset(seed=0)
    return env, arm, reward


@pytest.mark.filterwarnings("error")
def test_the_registered_environment_passes_gymnasiums_check():
    check_env(gymnasium.make("robot_rl.envs:RobotRL/PegInsert-v0").unwrapped)


def test_an_observation_holds_only_images_and_proprioception(env, twin):
    observation, info = env.reset(seed=0)
    assert set(observation) == {"images", "state", "tool_poses"} and not info
    assert_allclose(observation["tool_poses"], [twin.arm.read().pose.as_array()], atol=1e-6)
    assert list(observation["state"]) == list(STATE_FIELDS)
    assert [image.shape for image in observation["images"].values()] == [(128, 128, 3)] * 2
    assert_allclose(observation["state"]["position_m"], 0, atol=1e-9)


@hypothesis_settings(max_examples=25)
@given(vectors(0.5), vectors(1))
def test_a_translation_moves_along_the_tools_axes_and_never_rotates(shift, turn):
    env, arm, _ = other_rig()
    env.step(np.r_[0, 0, 0, turn])
    before = arm.pose
    observation, *_ = env.step(np.r_[shift, 0, 0, 0])
    assert_allclose(before.offset_to(arm.pose), np.r_[shift * TASK.step_m, 0, 0, 0], atol=1e-9)
    assert_allclose(observation["state"]["rotation_rad"], turn * TASK.step_rad, atol=1e-6)


def test_an_oversized_action_is_clipped():
    env, _, _ = other_rig()
    observation, *_ = env.step(np.array([50.0, 0, 0, 0, 0, 0]))
    assert_allclose(observation["state"]["position_m"], [TASK.step_m, 0, 0], atol=1e-6)


@pytest.mark.parametrize("action", [np.full(6, np.nan), np.zeros(5), np.zeros((1, 6))])
def test_a_malformed_action_holds_the_arm(action):
    env, arm, _ = other_rig()
    with pytest.raises(RobotRlError, match="6 finite numbers"):
        env.step(action)
    assert arm.targets[-1] is arm.pose


def test_a_timeout_truncates_and_needs_a_reset():
    env, _, _ = other_rig()
    outcomes = [env.step(STAY)[1:] for _ in range(3)]
    assert outcomes[1] == (0, False, False, {"end": None, "is_success": False})
    assert outcomes[2] == (0, False, True, {"end": "timeout", "is_success": False})
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(STAY)


def test_a_success_is_rewarded_and_terminates_even_on_the_last_step():
    env, _, reward = other_rig()
    env.step(STAY), env.step(STAY)
    reward.success = True
    assert env.step(STAY)[1:] == (1, True, False, {"end": "success", "is_success": True})


def test_too_much_force_terminates_without_reward():
    env, arm, reward = other_rig()
    arm.force_n, reward.success = np.array([0, 0, 100.0]), True
    assert env.step(STAY)[1:] == (0, True, False, {"end": "fault", "is_success": False})


def test_an_observation_knows_the_pose_before_it_but_not_across_a_reset(env):
    for _ in range(2):
        env.reset(seed=0)
        first = env.observation
        env.step(np.full(6, 0.2))
        assert (first.tool_poses_before, env.observation.tool_poses_before) == (
            (),
            first.tool_poses,
        )


def test_both_cameras_see_the_peg_and_the_socket(env):
    for seed in range(5):
        for image in env.reset(seed=seed)[0]["images"].values():
            red, _, blue = image.astype(int).transpose(2, 0, 1)
            assert (red > 3 * blue).mean() > 0.02 and (blue > 3 * red).mean() > 0.02
