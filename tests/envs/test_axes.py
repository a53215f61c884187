import dataclasses

import numpy as np
import pytest

from builders import episode, settings
from desk import Desk
from robot_rl.core.errors import InputError
from robot_rl.data.episode_file import decode_episode, encode_episode
from robot_rl.data.episode_store import layout_mismatch
from robot_rl.envs.sim.twin import SimRig
from robot_rl.rollout.labelling import NoReward


@pytest.mark.parametrize(("axes", "fixed"), [("x,y", [2, 3, 4, 5]), ("z,x,ry", [1, 3, 5])])
def test_the_other_axes_hold_their_reset_pose_under_a_load(axes, fixed):
    chosen = settings(f"task.axes=[{axes}]")
    twin = SimRig(dataclasses.replace(chosen.task, cameras=()), chosen.rig)
    env, rng = twin.env(NoReward()), np.random.default_rng(0)
    env.reset(seed=0)
    start = env.observation.tool_pose
    twin.scene.data.body("tool").xfrc_applied[:] = 0, 4, 4, 0.3, 0, 0.3
    for _ in range(60):
        env.step(action := rng.uniform(-0.3, 0.3, env.action_space.shape))
    assert env.executed == pytest.approx(action) and len(action) == 6 - len(fixed)
    drift = np.abs(start.offset_to(env.observation.tool_pose))
    assert np.all(drift[fixed] < np.repeat([0.003, 0.02], 3)[fixed]) and drift.max() > 0.003


def test_actions_have_the_axes_in_the_order_given_and_then_the_gripper():
    layout = settings("task=handover", "task.axes=[rz,x]").task.layout
    action = np.arange(1.0, 7)
    assert layout.gripper_columns.tolist() == [2, 5]
    assert layout.on_all_axes(action).tolist() == [2, 0, 0, 0, 0, 1, 5, 0, 0, 0, 0, 4]
    assert layout.joined(layout.chosen(layout.on_all_axes(action)), [3, 6]).tolist() == [*action]


@pytest.mark.parametrize(
    ("axes", "cause"), [("[x,yaw]", "yaw"), ("[x,x]", "an axis twice"), ("[]", "empty")]
)
def test_bad_axes_are_refused_with_their_file(tmp_path, axes, cause):
    (file := tmp_path / "mine.yaml").write_text(f"axes: {axes}\n")
    with pytest.raises(InputError, match=f"(?s)mine.yaml.*{cause}"):
        settings(f"task={file}")


def test_a_demonstration_with_as_many_other_axes_is_refused():
    shown = episode(axes=("x", "y", "rz"), actions=np.zeros((3, 3), "f4"))
    stored = decode_episode(encode_episode(shown))
    assert layout_mismatch(stored, settings("task.axes=[x,y,rz]").task) is None
    assert "axes [x, y, rz]" in layout_mismatch(stored, settings("task.axes=[x,y,z]").task)


def test_a_device_is_checked_and_heard_only_on_the_tasks_axes():
    desk = Desk("task.axes=[x,z]")
    desk.tap("KeyW", "KeyE", "Enter")
    desk.session.reset(desk.env)
    done = desk.episode(lambda: desk.keys("KeyA"), lambda: desk.keys("KeyW"))
    assert done.sources.tolist() == ["policy", "human"] and done.axes == ("x", "z")
    assert done.actions[1, 0] > 0 and done.actions[1, 1] == pytest.approx(0)
