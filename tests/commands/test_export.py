import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

import robot_rl as api
from builders import in_process, robot_rl
from robot_rl.commands.export import export_rollouts
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.seeds import stream
from robot_rl.data.episode_store import EpisodeStore


def episodes(run):
    store = EpisodeStore(run / "episodes")
    return [store.load(name) for name in store.paths]


def test_episodes_come_back_from_lerobots_format_and_train(tiny_run, tmp_path):
    to, back = tmp_path / "data set", tmp_path / "back"
    result = in_process("export", f"run={tiny_run}", "format=lerobot", f"to={to}", "episodes=demos")
    info, stats = (json.loads((to / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    table = pq.read_table(to / "data/chunk-000/file-000.parquet")
    assert (info["codebase_version"], info["fps"], info["total_episodes"]) == ("v3.0", 10, 3)
    assert set(table.column_names) == set(info["features"]) == set(stats)
    assert table["index"].to_pylist() == list(range(result["steps"]))
    assert stats["action"]["mean"] == pytest.approx(np.mean(table["action"].to_pylist(), axis=0))
    in_process("import", f"source={to}", f"run={back}")
    for ours, again in zip(episodes(tiny_run)[:3], episodes(back), strict=True):
        assert np.array_equal(again.actions, ours.actions) and again.end == ours.end
        for group in ("images", "state"):
            for name, rows in getattr(ours, group).items():
                assert np.array_equal(getattr(again, group)[name][:-1], rows[:-1])
    assert in_process("classifier", f"run={back}", "--config", tiny_run / "config.yaml")[
        "threshold"
    ]


def test_an_episode_as_a_video(tiny_run, tmp_path):
    result = in_process("export", f"run={tiny_run}", f"to={tmp_path / 'é 1.mp4'}", "episode=1")
    video = cv2.VideoCapture(str(tmp_path / "é 1.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == result["steps"] + 1
    first = video.read()[1][:256, :256, ::-1]
    wanted = episodes(tiny_run)[1].images["wrist_front"][0]
    assert np.abs(cv2.resize(first, (32, 32)).astype(int) - wanted).mean() < 6


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["to=new"], "needs format="),
        (["format=policy", "to=tiny"], "exists already"),
        (["format=mp4", "to=video.avi"], r"must end in \.mp4"),
        (["to=video.mp4", "episode=9"], "no episode=9"),
        (["format=policy", "to=new", "episode=1"], "episode= is only for format=mp4"),
    ],
)
def test_a_wrong_export_writes_nothing(tiny_run, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        in_process("export", f"run={tiny_run}", *words)
    assert list(tmp_path.iterdir()) == [tiny_run]


def test_a_saved_policy_acts_as_the_actor_did_with_no_run_beside_it(tiny_run, tmp_path):
    in_process("export", f"run={tiny_run}", "format=policy", f"to={tmp_path / 'policy'}")
    robot_rl("train", f"run={tiny_run}", "steps=75", "seed=7")
    online = episodes(tiny_run)[5]
    shutil.rmtree(tiny_run)
    for has_poses, tolerance in ((True, 0), (False, 1e-4)):
        (exploration := stream(7, "exploration", 60, 0)).normal(size=6)  # It compiled with these.
        policy = api.load_policy(tmp_path / "policy", seed=exploration)
        for step, proposal in enumerate(online.proposals):
            seen = online.observation(step)
            poses = {"tool_poses": [seen.tool_pose.as_array()]} if has_poses else {}
            action = policy.act({"images": seen.images, "state": seen.state} | poses)
            assert action == pytest.approx(proposal, rel=0, abs=tolerance + 1e-6)
    with pytest.raises(api.RobotRlError, match=r"\['images'\]\['wrist_back'\] must be .*uint8"):
        policy.act({"images": {"wrist_front": seen.images["wrist_front"]}, "state": seen.state})
    (tmp_path / "policy/trunk.safetensors").unlink()
    with pytest.raises(api.RobotRlError, match=r"trunk\.safetensors is damaged or missing"):
        api.load_policy(tmp_path / "policy")


def test_a_policy_loads_few_modules_and_no_transport_or_device(tiny_run, tmp_path):
    in_process("export", f"run={tiny_run}", "format=policy", f"to={tmp_path / 'policy'}")
    code = "import robot_rl, sys; robot_rl.load_policy(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code, tmp_path / "policy"])
    modules = loaded.decode().split()
    ours = [name for name in modules if name.startswith("robot_rl")]
    assert len(ours) <= 50, ours
    assert not {"zmq", "mujoco", "hydra", "robot_rl.transport", "robot_rl.devices"} & set(modules)


def test_only_successful_rollouts_are_kept_even_when_it_is_stopped(tiny_run, tmp_path):
    trials = episodes(tiny_run)[::-1]

    def until_stopped(keep):
        for trial in trials[:4]:
            assert not keep(trial)
        raise KeyboardInterrupt

    def is_demo(trial):
        return trial.kind == "demo"

    with pytest.raises(KeyboardInterrupt):
        export_rollouts(until_stopped, is_demo, 3, tmp_path / "some")
    assert json.loads((tmp_path / "some/meta/info.json").read_text())["total_episodes"] == 2
    with pytest.raises(RobotRlError, match="none of 20 trials succeeded"):
        export_rollouts(lambda keep: any(map(keep, trials[:1] * 99)), is_demo, 1, tmp_path / "no")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["some", "tiny"]
