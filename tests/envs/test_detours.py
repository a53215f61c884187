"""The scripted operator on a task with a detour, and when it is sloppy."""

import dataclasses
import functools
import types

import numpy as np

from builders import settings
from robot_rl.envs.sim.operators import Demonstrator, Supervisor
from robot_rl.envs.sim.progress import ProgressByAims
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.loop import run_episode

PUCK = settings("task=push_puck")
SLOPPY = settings("operator.scripted.sloppy=true").operator.scripted


@functools.cache
def puck():
    twin = SimRig(dataclasses.replace(PUCK.task, cameras=()), PUCK.rig)
    return twin, twin.env(SimulatorJudge(twin.scene))


def operator(role, scripted=PUCK.operator.scripted, seed=0):
    return role(puck()[0].scene, PUCK.task, scripted, np.random.default_rng(seed))


def test_a_policy_that_goes_round_the_puck_is_left_alone():
    _, env = puck()
    for seed in range(4):
        env.reset(seed=seed)
        expert = operator(Demonstrator)
        policy = types.SimpleNamespace(version=0, act=lambda seen, by=expert: by.act(seen).action)
        episode = run_episode(env, "online", policy, operator(Supervisor))
        assert (episode.end, episode.human_steps) == ("success", 0)


def test_a_new_waypoint_is_no_setback_and_dithering_between_two_is_no_progress():
    start = PUCK.task.reset.start
    progress, to_go_m = ProgressByAims(10), []
    for both_m in [(0, 0.01), *[(0.005, -0.05), (0, 0.05)] * 10]:
        tool, aim = (start.moved(np.eye(6)[0] * x_m) for x_m in both_m)
        to_go_m.append(progress.to_go_m([tool], [aim]))
    assert to_go_m[1] < to_go_m[0]
    assert np.ptp(to_go_m[1:]) < 1e-9


def test_a_sloppy_demonstrator_pauses_takes_two_routes_and_still_succeeds():
    (_, env), swings, pauses, successes = puck(), set(), 0, 0
    for seed in range(6):
        env.reset(seed=0)
        episode = run_episode(env, "demo", None, operator(Demonstrator, SLOPPY, seed))
        swings.add(round((episode.tool_poses[12, 1] - episode.tool_poses[0, 1]) / 0.04))
        pauses += np.sum(~episode.actions.any(axis=1))
        successes += episode.end == "success"
    assert len(swings) > 1 and pauses > 10 and successes >= 5


def test_a_sloppy_supervisor_is_late_and_wrong_about_one_time_in_five():
    _, env = puck()
    env.reset(seed=0)

    def intervention(scripted, seed):
        """On an arm that stands still: its first step, and whether it heads down, as it should."""
        watcher = operator(Supervisor, dataclasses.replace(scripted, noise=0), seed)
        watcher.begin_episode()
        actions = [watcher.act(env.observation).action for _ in range(50)]
        first = next(step for step, action in enumerate(actions) if action is not None)
        return first, any(action is not None and action[2] > 0.3 for action in actions)

    prompt, _ = intervention(PUCK.operator.scripted, 0)
    firsts, are_right = zip(*(intervention(SLOPPY, seed) for seed in range(30)), strict=True)
    assert set(firsts) == {2 * prompt} and 0.6 < np.mean(are_right) < 0.95
