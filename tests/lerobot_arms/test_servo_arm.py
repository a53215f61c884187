"""The limits of position servos, on the simulated SO-101."""

import gymnasium
import numpy as np
import pytest

from builders import in_process, settings
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.operators import Demonstrator, NearMisser
from robot_rl.envs.sim.twin import SimulatorJudge
from robot_rl.rollout.loop import run_episode

TWIN = "task=cube_lift", "rig=so101_twin"


def drive(sim, target, steps):
    """Returns the goals that the servos got, and the targets that were made of `target`."""
    arm, goals_rad, setpoints = sim.servo_arm, [], []
    for _ in range(steps):
        arm.command(target)
        sim.advance(0.1)
        arm.read()
        goals_rad.append(sim.scene.data.ctrl[:5].copy())
        setpoints.append(arm.setpoint)
    return np.array(goals_rad), setpoints


def test_the_urdf_and_the_simulated_arm_agree_and_that_arm_sags_late_and_loosely(sim):
    arm, start = sim.servo_arm, sim.scene.tool()
    sim.advance(1)
    assert start.position_m[2] - sim.scene.tool().position_m[2] > 0.004
    assert abs(sim.scene.data.joint("elbow_flex_backlash").qpos[0]) > 0.008
    for joints_rad in np.random.default_rng(0).uniform(-0.6, 0.3, (3, 5)):
        before = sim.scene.tool()
        arm.servos.write(joints_rad, 0)
        sim.advance(0.03)
        assert sim.scene.tool().distance_to(before)[0] < 0.0005
        sim.advance(2)
        off_m, off_rad = arm.read().pose.distance_to(sim.scene.tool())
        assert off_m < 0.001 and off_rad < 0.005


def test_steps_to_and_fro_and_pauses_do_not_add_up_the_sag(sim):
    env = sim.env(SimulatorJudge(sim.scene))
    start_m = env.reset(seed=0)[0]["tool_poses"][0, :3]
    sim.servo_arm.sag_rad[:] = 0  # As after a heavy object is picked up.
    for sign in [1, -1] * 40:
        env.step(np.array([0, 0.3 * sign, 0, 0]))
    assert np.linalg.norm(sim.scene.tool().position_m - start_m) < 0.015


@pytest.mark.parametrize("far_m", [(0.2, 0, -1), (2, 0, 0.1), (-1, 0.1, 0.1), (0.1, 1, 1)])
def test_a_wild_target_keeps_to_the_step_the_joint_limits_the_workcell_and_the_table(sim, far_m):
    arm, cell = sim.servo_arm, settings(*TWIN).rig.limits
    sim.scene.set_loose(np.array([0.5, 0.5, 0.0125, 1, 0, 0, 0]))
    arm.recover()
    upside_down = arm.setpoint.moved(np.array([0, 0, 0, 0, 2.5, 1])).rotation
    goals_rad, setpoints = drive(sim, Pose(np.array(far_m), upside_down), 40)
    positions_m = np.array([pose.position_m for pose in setpoints])
    assert np.abs(np.diff(goals_rad, axis=0)).max() <= 0.15 + 1e-6
    assert np.all((arm.kinematics.low_rad <= goals_rad) & (goals_rad <= arm.kinematics.high_rad))
    assert np.abs(positions_m - positions_m.clip(cell.low_m, cell.high_m)).max() <= 0.001
    assert np.linalg.norm(positions_m[-1] - positions_m[0]) > 0.01 and positions_m[:, 2].min() > 0
    assert arm.kinematics.lowest_joint_m(goals_rad[-1] - arm.sag_rad) > 0.018


def test_something_in_the_way_stops_the_arm_and_takes_the_load_off(sim):
    arm, data = sim.servo_arm, sim.scene.data
    arm.recover()
    pan = sim.scene.model.joint("shoulder_pan")
    pan.range[1] = 0.05
    drive(sim, Pose(np.array([0.2, -0.15, 0.06]), arm.setpoint.rotation), 15)
    fault = arm.read().fault
    assert "shoulder_pan" in fault.reason and fault.terminal
    assert data.ctrl[0] - pan.range[1] < 0.05
    arm.recover()
    drive(sim, Pose(np.array([0.2, 0.05, 0.06]), arm.setpoint.rotation), 10)
    assert arm.read().fault is None and sim.scene.tool().position_m[1] > 0.04


@pytest.mark.parametrize(("role", "end"), [(Demonstrator, "success"), (NearMisser, "abort")])
def test_the_scripted_operator_does_the_task_by_moving_the_leader(sim, role, end):
    chosen, rig = settings(*TWIN), sim.with_scripted_leader()
    env = rig.env(SimulatorJudge(sim.scene))
    env.reset(seed=0)
    rig.leader.poll()
    before_rad = rig.leader.device.angles_rad.copy()
    script = role(sim.scene, chosen.task, chosen.operator.scripted, np.random.default_rng(0))
    episode = run_episode(env, "demo", None, rig.scripted(script))
    assert episode.end == end and set(episode.sources) == {"script"}
    assert rig.arm.read().gripper.is_holding == (end == "success")
    assert np.abs(rig.leader.device.angles_rad - before_rad)[:5].max() > 0.05


def test_it_is_a_gymnasium_environment():
    env = gymnasium.make("robot_rl.envs:RobotRL/CubeLift-v0")
    assert env.reset(seed=0)[0]["images"].keys() == {"wrist", "front"}


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("task.reward.conditions=[{field: force_n, axis: z, low: 5}]", "needs a force sensor"),
        ("task.reset.script=[{do: guarded_move, by_m: [0, 0, -0.01], until_n: 3}]", "force sensor"),
        ("rig.lerobot.gripper=null", "needs rig.lerobot.gripper"),
        ("rig.impedance.stiffness_n_m=100", "no effect"),
        ("task=peg_insert", "go together"),
    ],
)
def test_what_a_servo_arm_cannot_do_is_refused(word, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        parse(["record", f"run={tmp_path}", *TWIN, word])


@pytest.mark.slow
def test_the_lift_is_recorded_corrected_and_learned_through_the_plugin(tmp_path):
    keys = "seed=1", "robot_minutes=0.5", "episodes=20"
    assert in_process("demo", f"run={tmp_path / 'run'}", *TWIN, *keys)["successes"] >= 14
