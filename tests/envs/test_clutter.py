import numpy as np
import pytest

from builders import settings
from robot_rl.core.errors import InputError
from robot_rl.envs.sim.operators import Demonstrator
from robot_rl.envs.sim.suite import make_scene
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.rollout.loop import run_episode


def cluttered(*keys):
    return settings("task=peg_insert_cluttered", "task.image_size_px=32", *keys)


def started(chosen):
    twin = SimRig(chosen.task, chosen.rig)
    env = twin.env(SimulatorJudge(twin.scene))
    env.reset(seed=0)
    return twin, env


def looks(scene):
    return np.r_[scene.model.geom_rgba.ravel(), scene.model.light_dir[0], scene.wrench_bias]


def test_each_episode_looks_different_and_a_simulator_on_ros_can_follow():
    scene, mirror = (make_scene(cluttered().task.scene) for _ in range(2))
    scene.shuffle(rng := np.random.default_rng(0))
    first, places_m = looks(scene), scene.fixtures()[1:, :2]
    scene.shuffle(rng)
    assert (scene.fixtures()[1:, :2] != places_m).sum() == 8 * 2
    assert (looks(scene) != first).sum() == 8 * 3 + 3 + 6
    mirror.place(scene.fixtures())
    assert np.array_equal(looks(mirror), looks(scene))


def test_unfamiliar_shapes_are_new_and_the_light_is_dimmer_or_brighter():
    kinds, levels = [], []
    for unfamiliar in ("false", "true"):
        scene = make_scene(cluttered(f"task.scene.unfamiliar={unfamiliar}").task.scene)
        kinds.append({int(scene.model.geom(f"distractor{n}").type[0]) for n in range(8)})
        levels.append([])
        for seed in range(50):
            scene.shuffle(np.random.default_rng(seed))
            levels[-1].append(scene.model.light_diffuse[0].mean() / 0.5)
    assert not kinds[0] & kinds[1]
    assert all(0.55 < level < 1.55 for level in levels[0])
    assert min(levels[1]) < min(levels[0]) and max(levels[1]) > max(levels[0])


def test_the_sensors_are_noisy_and_the_cameras_a_frame_late():
    twin, env = started(cluttered())
    before, forces_n = env.observation, []
    for _ in range(20):
        env.step(np.zeros(6))
        forces_n.append(env.observation.state["force_n"])
    late_s = twin.scene.data.time - env.observation.image_times_s["wrist_front"]
    assert late_s == pytest.approx(0.1)
    assert np.std(forces_n, axis=0) == pytest.approx([0.5] * 3, abs=0.25)
    change = env.observation.images["wrist_front"] - before.images["wrist_front"].astype(float)
    assert np.median(np.abs(change)) > 3


def test_the_socket_slips_once_within_the_episode():
    chosen = cluttered("task.scene.slip_m=0.015")
    twin, env = started(chosen)
    operator = Demonstrator(twin.scene, chosen.task, chosen.operator.scripted, env.np_random)
    for _ in range(2):
        before = twin.scene.fixtures()
        assert run_episode(env, "demo", None, operator).end == "success"
        moved_m = np.linalg.norm(twin.scene.fixtures() - before, axis=1)
        assert moved_m == pytest.approx([0.015] + [0] * 8)
        env.reset()


@pytest.mark.parametrize("key", ["task.scene.unfamiliar=true", "task.scene.slip_m=0.01"])
def test_a_scene_refuses_what_it_cannot_show(key):
    with pytest.raises(InputError, match=key.partition("=")[0]):
        settings("task=handover", key)
