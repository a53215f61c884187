"""Every packaged task, in the simulator."""

import dataclasses
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from builders import settings
from robot_rl.envs.sim.arm import HOME_RAD
from robot_rl.envs.sim.operators import Demonstrator, NearMisser, Supervisor
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.loop import run_episode
from robot_rl.scripting import shifted
from robot_rl.settings.packaged import choices
from robot_rl.settings.schema.task import SCENE_HANDS, SO101_SCENE

TASKS = set(choices("task")) - {"gym", SO101_SCENE}  # That one needs LeRobot.
each_task = pytest.mark.parametrize("name", sorted(TASKS))


@functools.cache
def built(name):
    """Without cameras, which Gymnasium's check covers."""
    chosen = settings(f"task={name}")
    return chosen, SimRig(dataclasses.replace(chosen.task, cameras=(), crops={}), chosen.rig)


def started(name, role=Demonstrator, seed=0):
    chosen, twin = built(name)
    env = twin.env(SimulatorJudge(twin.scene))
    env.reset(seed=seed)
    rng = np.random.default_rng(seed)
    return twin, env, role(twin.scene, chosen.task, chosen.operator.scripted, rng)


class Replaying:
    version = 0

    def __init__(self, actions):
        self._actions, self._rest = iter(actions), 0 * actions[0]

    def act(self, observation):
        return next(self._actions, self._rest)


@each_task
@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_check(name):
    env = gymnasium.make(f"robot_rl.envs:RobotRL/{name.title().replace('_', '')}-v0")
    check_env(env.unwrapped, skip_render_check=name != "peg_insert")


@each_task
def test_a_scripted_success_is_reset_without_help_and_done_again(name, monkeypatch):
    twin, env, operator = started(name)
    if name in ("usb_pick_insert", "handover"):  # Their resets move the object only by contact.
        monkeypatch.delattr(type(twin.scene).__base__, "set_loose")
        assert set(twin.scene.model.eq_type) == {2}  # The fingers' coupling. Nothing is welded.
    assert tuple(arm.hand is not None for arm in twin.arms) == SCENE_HANDS[name]
    directions = []
    for _ in range(2):
        assert not twin.scene.succeeded() and not env.reset_helped
        episode = run_episode(env, "demo", None, operator)
        assert episode.end == "success" and env.task.reward.holds(env.observation)
        assert episode.forces_n.max() < env.task.limits.force_n
        directions.append(episode.direction)
        env.reset()
        assert twin.scene.is_ready_to_start()
    assert directions == ["forward", "backward" if env.task.backward else "forward"]


@pytest.mark.parametrize("name", sorted(TASKS - {"push_puck"}))  # It scripts none.
def test_a_near_miss_fails(name):
    twin, env, operator = started(name, NearMisser)
    assert run_episode(env, "demo", None, operator).end == "abort"
    assert not twin.scene.succeeded()


@pytest.mark.parametrize("name", sorted(TASKS - {"object_flip"}))  # It has no fixture.
def test_the_motions_of_one_scene_fail_in_another(name):
    _, env, operator = started(name)
    shown = run_episode(env, "demo", None, operator)
    env.reset(seed=0)
    assert run_episode(env, "online", Replaying(shown.actions)).end == "success"
    env.reset(seed=3)
    blind = run_episode(
        env, "online", Replaying(shown.actions), None, lambda n: n > shown.steps + 5
    )
    assert blind.end != "success"


def test_the_cube_keeps_its_place_in_a_bin_that_is_moved():
    scene = started("object_relocate")[0].scene
    before_m, inside = scene.cube().position_m, scene.source().offset_to(scene.cube())
    scene.shuffle(np.random.default_rng(1))
    assert np.linalg.norm(scene.cube().position_m - before_m) > 0.01
    assert scene.source().offset_to(scene.cube()) == pytest.approx(inside, abs=1e-9)


def test_a_lost_object_is_a_failure_and_putting_it_back_counts_as_help():
    twin, env, supervisor = started("usb_pick_insert", Supervisor)
    twin.scene.set_loose(np.array([0.3, 0.2, 0.035, 1, 0, 0, 0]))
    env.step(np.zeros(7))
    assert supervisor.act(env.observation).end == "failure"
    env.reset()
    assert twin.scene.is_ready_to_start()
    assert run_episode(env, "online", Replaying(np.zeros((1, 7))), None, bool).reset_helped
    env.reset()
    assert not env.reset_helped


def test_a_stage_is_rewarded_once():
    _, env, operator = started("usb_pick_insert")
    episode = run_episode(env, "demo", None, operator)
    (paid_at,) = np.flatnonzero(episode.stage_rewards)
    assert episode.rewards.sum() == 1.25 and paid_at < episode.steps - 10
    assert np.array_equal(episode.state["stages_paid"][1:, 0], np.arange(episode.steps) >= paid_at)
    assert episode.ended("failure").rewards.sum() == 0.25


def test_homing_undoes_the_elbows_drift_by_torque_alone():
    twin, _, _ = started("peg_insert")
    twin.arm.rest_at(HOME_RAD + np.array([0.2, -0.1, -0.3, 0, 0, 0, 0.1]))
    before_s = twin.scene.data.time
    twin.arm.home()
    assert np.abs(twin.arm.joints_rad - HOME_RAD).max() < 0.01
    assert twin.scene.data.time - before_s > 0.3 / 0.2


@pytest.mark.parametrize("yaw_rad", [0, 0.15, 0.6])
def test_a_cube_beside_a_wall_is_either_moved_by_the_operator_or_put_back(yaw_rad):
    twin, env, operator = started("object_relocate")
    scene, from_wall_m = twin.scene, 0.0155 * (np.cos(yaw_rad) + np.sin(yaw_rad))
    cube = shifted(scene.source(), 0.06 - from_wall_m, 0, -0.015, 0, 0, yaw_rad)
    scene.set_loose(np.r_[cube.position_m, cube.rotation.as_quat(scalar_first=True)])
    assert scene.is_ready_to_start() == (yaw_rad < 0.6)
    succeeded = run_episode(env, "demo", None, operator).end == "success"
    assert succeeded == (yaw_rad < 0.6)
