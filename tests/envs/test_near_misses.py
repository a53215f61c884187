"""The near misses of a scene that only gives `next_pose`."""

import dataclasses

import numpy as np

from builders import in_process, settings
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.envs.sim.operators import Demonstrator, NearMisser
from robot_rl.envs.sim.scenes.puck import PuckScene
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.loop import run_episode

PUCK = settings("task=push_puck")


def take(twin, role, seed, demo=None):
    env = twin.env(judge := SimulatorJudge(twin.scene, 5))
    env.reset(seed=seed)
    script = role(twin.scene, PUCK.task, PUCK.operator.scripted, np.random.default_rng(seed))
    script.demo = demo
    return run_episode(env, "demo", None, script), np.array(judge.labels)


def test_by_default_they_reach_a_demonstrations_final_pose_without_its_success():
    twin = SimRig(dataclasses.replace(PUCK.task, cameras=()), PUCK.rig)
    demo, _ = take(twin, Demonstrator, 0)
    for seed in (1, 2):
        miss, labels = take(twin, NearMisser, seed, demo)
        distances_m = np.linalg.norm(miss.tool_poses[:, :3] - demo.tool_poses[-1, :3], axis=1)
        assert (demo.end, miss.end) == ("success", "abort") and distances_m[~labels].min() < 0.003


def test_one_that_succeeds_after_all_is_recorded_up_to_the_frame_before(tmp_path, monkeypatch):
    def follow(scene, rng):
        while not scene.succeeded():
            yield scene.next_pose()

    monkeypatch.setattr(PuckScene, "near_miss", follow)
    keys = "task=push_puck", "task.image_size_px=32", "record.near_misses_per_success=1"
    assert in_process("record", f"run={tmp_path}", "episodes=1", *keys)["near_misses"] == 1
    store = EpisodeStore(tmp_path / "episodes")
    miss, _ = store.without_images()
    assert miss.end == "abort" and miss.steps > 10 and not store.load_labels(miss).any()


def test_a_scene_can_script_its_own():
    twin = SimRig(dataclasses.replace(PUCK.task, cameras=()), PUCK.rig)
    aside = PUCK.task.reset.start.moved(np.eye(6)[0] * 0.05)
    twin.scene.near_miss = lambda rng: [aside] * 25
    miss, _ = take(twin, NearMisser, 0)
    assert miss.steps == 25 and np.linalg.norm(miss.tool_poses[-1, :3] - aside.position_m) < 0.003
