"""Real ACT checkpoints as the frozen base policy. Their weights are set so that they act simply."""

import numpy as np
import pytest
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

from builders import settings
from robot_rl.base_worker.lerobot_policy import LeRobotPolicy
from robot_rl.core.errors import InputError
from robot_rl.rollout.frozen_base import open_base
from robot_rl.rollout.labelling import NoReward

TWIN = "task=cube_lift", "rig=so101_twin"


def save_act(folder, state_size, action, camera="wrist"):
    """It always gives `action`, which is the mean in its statistics."""
    shapes = {"observation.state": (state_size,), f"observation.images.{camera}": (3, 128, 128)}
    kinds = FeatureType.STATE, FeatureType.VISUAL
    config = ACTConfig(
        input_features={
            k: PolicyFeature(t, s) for (k, s), t in zip(shapes.items(), kinds, strict=True)
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (len(action),))},
        **{
            "chunk_size": 12,
            "n_action_steps": 9,
            "dim_model": 16,
            "n_heads": 2,
            "dim_feedforward": 16,
        },
        **{
            "n_encoder_layers": 1,
            "use_vae": False,
            "pretrained_backbone_weights": None,
            "device": "cpu",
        },
    )
    policy = ACTPolicy(config)
    for weights in policy.model.action_head.parameters():
        torch.nn.init.zeros_(weights)
    means = dict(zip(shapes, (torch.zeros(state_size), torch.zeros(3, 1, 1)), strict=True))
    means["action"] = torch.tensor(action)
    statistics = {key: {"mean": mean, "std": torch.ones_like(mean)} for key, mean in means.items()}
    for part in (policy, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder / "pretrained_model")
    return f"base.path={folder}"


def run(sim, chosen, steps):
    env, actions = sim.env(NoReward()), []
    env.reset(seed=0)
    with open_base(chosen, sim.rig) as base:
        for _ in range(steps):
            base.observe(env.observation)
            actions.append(base.action())
            env.step(actions[-1])
    return np.array(actions)


def test_one_that_was_trained_on_our_export_gives_steps(sim, tmp_path):
    word = save_act(tmp_path, 21, [0.1, -0.2, 0.0, 1.0], camera="hand")
    chosen = settings(
        *TWIN, word, "base.control_hz=10", "base.cameras.hand=wrist", "base.timeout_s=60"
    )
    assert run(sim, chosen, 11) == pytest.approx(np.tile([0.1, -0.2, 0, 1], (11, 1)))


def test_one_that_was_trained_on_the_robots_joints_takes_the_tool_there(sim, tmp_path):
    degrees = [20.0, -12.0, 20.0, 80.0, 0.0]
    keys = "base.control_hz=30", "base.actions=joints", "base.timeout_s=60"
    actions = run(sim, settings(*TWIN, save_act(tmp_path, 6, [*degrees, 0.0]), *keys), 20)
    arm = sim.servo_arm
    wanted = arm.kinematics.pose(np.radians(degrees) - arm.sag_rad)
    assert sim.scene.tool().distance_to(wanted)[0] < 0.006 and arm.read().gripper.closed
    assert np.abs(actions[:, :3]).max() == pytest.approx(1)


def test_other_cameras_state_or_rate_are_named(tmp_path):
    save_act(tmp_path, 6, [0.0] * 6)
    frame = np.zeros((128, 128, 3), np.uint8)
    fitting = {"state": np.zeros(6), "images/wrist": frame}
    for rate, example, cause in (
        ("null", fitting, "Give its data set's fps"),
        ("30", fitting, "acts at 30 Hz"),
        ("10", {"state": np.zeros(6), "images/top": frame}, "needs the camera wrist.*only: top"),
        ("10", fitting | {"images/wrist": frame[:64]}, r"height and width of \(128, 128\)"),
        ("10", fitting | {"state": np.zeros(21)}, "has 6 numbers.*base.actions=joints"),
    ):
        chosen = settings(*TWIN, f"base.control_hz={rate}")
        with pytest.raises(InputError, match=cause):
            LeRobotPolicy(tmp_path / "pretrained_model", chosen.base, chosen.task, example)
