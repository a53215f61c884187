import dataclasses

import numpy as np
import pytest

from builders import in_process, settings
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.labelling import NoReward
from robot_rl.scripting import shifted

ALL_AXES = "task.axes=[x,y,z,rx,ry,rz]"
GENTLE = "task.wrench={force_n: 10, torque_nm: 1, speed_m_s: 0.1, speed_rad_s: 1}"


def started(*keys, reward=lambda scene: NoReward()):
    chosen = settings(*keys, "task.max_steps=1000")
    twin = SimRig(dataclasses.replace(chosen.task, cameras=()), chosen.rig)
    env = twin.env(reward(twin.scene))
    env.reset(seed=0)
    return twin, env


def watched(twin, duration_s):
    """The arm's states, 100 a second."""
    for _ in range(round(100 * duration_s)):
        twin.arm.advance(0.01)
        to_limits_rad = (twin.arm.joints_rad - twin.scene.model.jnt_range[:7].T) * [[1], [-1]]
        assert to_limits_rad.min() > 0.05
        yield twin.arm.read()


def require_within_limits(states, task):
    positions_m = np.array([state.pose.position_m for state in states])
    turns_rad = np.array([task.reset.start.offset_to(state.pose)[3:] for state in states])
    assert np.all((positions_m > task.limits.low_m) & (positions_m < task.limits.high_m))
    assert np.all(np.abs(turns_rad) < task.limits.rotation_rad)
    assert max(np.linalg.norm(s.twist.linear_m_s) for s in states) < task.wrench.speed_m_s
    assert max(np.linalg.norm(s.twist.angular_rad_s) for s in states) < task.wrench.speed_rad_s


def test_an_action_is_a_force_along_the_tools_axes():
    twin, env = started(GENTLE, "task.axes=[z]", "task.limits.low_m=[0.42,-0.08,0]")
    for _ in range(25):
        env.step(np.array([0.6]))
    assert twin.arm.read().wrench.force_n[2] == pytest.approx(6, abs=1)


def test_a_wrench_expires_after_one_period():
    twin, env = started(GENTLE, "task.axes=[z]", "task.limits.low_m=[0.42,-0.08,0]")
    for _ in range(25):
        env.step(np.array([0.6]))
    *_, last = watched(twin, 0.1)
    assert abs(last.wrench.force_n[2]) < 1.5


@pytest.mark.parametrize("keys", [(), (ALL_AXES,)])
@pytest.mark.parametrize("steps_each", [1, 4, 12])
def test_full_scale_actions_and_a_hold_at_any_moment_stay_within_the_limits(keys, steps_each):
    twin, env = started("task=object_flip", *keys)
    rng, states, task = np.random.default_rng(0), [], env.task
    for step in range(72):
        if step % steps_each == 0:
            wrench = 1e3 * rng.choice([-1, 1], 6) * task.layout.is_free
        env.arms.exert(wrench[None])
        states += watched(twin, task.period_s)
        if rng.random() < 0.15:
            env.hold()
            states += watched(twin, 0.3)
    assert np.ptp([state.pose.position_m for state in states], axis=0).max() > 0.1
    require_within_limits(states, task)


@pytest.mark.parametrize("action", [(-1, 1, 1), (-1, -1, 1), (1, -1, -1)])
def test_a_steady_push_is_braked_before_a_joints_limit(action):
    twin, env = started("task=object_flip")
    states = []
    for _ in range(25):
        env.arms.exert(
            (env.task.layout.on_all_axes(np.array(action)) * env.task.action_scale)[None]
        )
        states += watched(twin, env.task.period_s)
    require_within_limits(states, env.task)


def test_the_pan_cannot_reach_the_table():
    twin, env = started("task=object_flip")
    for _ in range(40):
        down_n = env.observation.tool_pose.rotation.inv().apply([0, 0, -1])
        assert not env.step(np.array([down_n[0], down_n[2], -1]))[-1]["end"]
        assert np.linalg.norm(twin.arm.read().wrench.force_n) < 10
    assert twin.scene.pose_of("pan").position_m[2] < 0


def test_the_other_axes_hold():
    twin, env = started("task=object_flip")
    start, rng = env.observation.tool_pose, np.random.default_rng(0)
    for _ in range(30):
        env.step(rng.uniform(-1, 1, 3))
    for _ in range(10):
        env.step(np.zeros(3))
    assert np.all(np.abs(start.offset_to(twin.arm.read().pose))[[1, 3, 5]] < [0.008, 0.04, 0.04])


def test_tilting_the_pan_slowly_never_flips_the_tile():
    _, env = started("task=object_flip", reward=SimulatorJudge)
    tilts_rad = []
    for torque in np.repeat([0.15, -0.15], [35, 70]):
        assert not env.step(np.array([0, 0, torque]))[-1]["is_success"]
        tilts_rad.append(env.observation.state["rotation_rad"][1])
    assert min(tilts_rad) < -0.85 and max(tilts_rad) > 0.85


def test_a_tile_that_lies_flipped_beside_the_pan_is_no_success():
    scene = started("task=object_flip")[0].scene
    for aside_m, is_success in ((0, True), (0.2, False)):
        tile = shifted(Pose.from_array([0, 0, 0.005, 1, 0, 0, 0]), 0, aside_m)
        tile = tile.placed_in(scene.pose_of("pan"))
        scene.set_loose(np.r_[tile.position_m, tile.rotation.as_quat(scalar_first=True)])
        assert scene.succeeded() == is_success


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["task.wrench.force_n=21"], "force_n is 21, above rig.wrench_limits.force_n of 20"),
        (["task.wrench.speed_m_s=1.5"], "above rig.wrench_limits.speed_m_s"),
        (["rig.wrench_gains.error_clip_m=0.01"], "could not stop a wrench"),
        (["rig=fr3", "operator=keyboard"], "needs rig.wrench_limits"),
        (["rig=fr3", "operator=keyboard", "rig.ros.franka=null"], "needs an FR3"),
        (["rig=ur", "operator=keyboard"], "rig=ur cannot send"),
        (["rig=serl_http", "operator=keyboard"], "rig=serl_http cannot send"),
    ],
)
def test_a_rig_that_cannot_do_it_refuses_with_the_tasks_file(tmp_path, keys, cause):
    (file := tmp_path / "mine.yaml").write_text("task: {name: object_flip}\n")
    with pytest.raises(InputError, match=f"mine.yaml.*{cause}"):
        in_process("record", f"run={tmp_path / 'run'}", f"task={file}", *keys)
    assert not (tmp_path / "run").exists()
