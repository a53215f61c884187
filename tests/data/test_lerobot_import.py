import json
import os

import numpy as np
import pytest

from builders import fingerprint, in_process
from external import SAMPLES, colour, lerobot_set, needs_samples
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external import recorded


def imported(source, run, *words):
    result = in_process("import", f"source={source}", f"run={run}", *words)
    store = EpisodeStore(run / "episodes")
    return result, [store.load(name) for name in store.paths]


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_every_row_becomes_a_step(tmp_path, version, video):
    source = lerobot_set(tmp_path / "données 1", (70, 1, 5), version, video, paid=(0, 1))
    result, found = imported(source, run := tmp_path / "run")
    assert not [warning for warning in result["warnings"] if "video" in warning]
    assert [(e.steps, e.end) for e in found] == [(70, "success"), (1, "success"), (5, "timeout")]
    assert np.concatenate([e.actions[:, 0] for e in found]).tolist() == [-g for g in range(76)]
    seen = np.concatenate([e.images["front"][:-1, 9, 9] for e in found])
    assert np.abs(seen - np.array([colour(g) for g in range(76)])).max() <= 4 * video
    shown = in_process("info", f"run={run}", "episode=2")
    assert shown["state"] == {"state": [[g, g + 0.5] for g in range(71, 76)]}
    assert shown["origin"]["last_frame_missing"] and shown["task"] == "Steck's ein"
    assert imported(source, run, "size_px=32")[0]["already_there"] == 3


@pytest.mark.parametrize(
    "names", [["x", "y"], [["x", "y"]], {"motors": ["x", "y"]}, {"y": 1, "x": 0}]
)
def test_names_in_each_form(tmp_path, names):
    _, found = imported(lerobot_set(tmp_path / "set", names=names), tmp_path / "run")
    assert found[0].origin.names == {"state": ["x", "y"]}


def test_with_no_rewards_only_the_user_can_say_that_all_succeeded(tmp_path):
    source = lerobot_set(tmp_path / "set", paid=None)
    result, found = imported(source, tmp_path / "a")
    assert {e.end for e in found} == {"timeout"} and "all_succeeded" in result["warnings"][0]
    assert {e.end for e in imported(source, tmp_path / "b", "all_succeeded=true")[1]} == {"success"}


def test_large_frames_shrink_and_stay_the_same_episodes(tmp_path):
    source = lerobot_set(tmp_path / "set", px=64)
    assert imported(source, tmp_path / "run", "size_px=32")[1][0].images["front"].shape[1] == 32
    assert imported(source, tmp_path / "run")[0]["episodes"] == 0


def last(root, pattern):
    return max(root.rglob(pattern))


def edit_info(root, **changes):
    file = root / "meta/info.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def relist(root, length):
    file = root / "meta/episodes.jsonl"
    file.write_text(f'"length": {length}'.join(file.read_text().rsplit('"length": 5', 1)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: last(root, "*.mp4").unlink(), "1 of the 4 .* missing, such as videos/"),
        (lambda root: last(root, "episode_*.parquet").unlink(), "missing, such as data/"),
        (lambda root: os.truncate(last(root, "*.mp4"), 300), "episode_000001.mp4"),
        (lambda root: os.truncate(last(root, "episode_*.parquet"), 300), "episode_000001.parquet"),
        (lambda root: relist(root, 6), "should have 6 rows"),
        (lambda root: relist(root, 4), "more rows than the 4"),
        (lambda root: relist(root, 10**9), "over the limit of 2,000,000 steps"),
        (lambda root: edit_info(root, total_episodes=3), "counts 3 episodes"),
        (lambda root: edit_info(root, codebase_version="v1.6"), "of format v1.6"),
        (lambda root: edit_info(root, data_path="../x.parquet"), "outside its folder"),
        (lambda root: (root / "meta/info.json").write_text("{"), "info.json"),
    ],
)
def test_a_broken_data_set_leaves_the_run_as_it_was(tmp_path, spoil, cause):
    imported(lerobot_set(tmp_path / "first", (2,)), run := tmp_path / "run")
    before = fingerprint(run)
    spoil(source := lerobot_set(tmp_path / "set", version="v2.1", video=True))
    with pytest.raises(InputError, match=cause):
        imported(source, run)
    assert fingerprint(run) == before


def test_an_episode_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded, "MAX_EPISODE_BYTES", 10_000)
    with pytest.raises(InputError, match="give a smaller size_px"):
        imported(lerobot_set(tmp_path / "set"), tmp_path / "deep" / "run")
    assert not (tmp_path / "deep").exists()


@needs_samples
@pytest.mark.parametrize("name", ["lerobot_image", "lerobot_video"])
def test_data_sets_that_lerobot_wrote(tmp_path, name):
    _, found = imported(SAMPLES / name, tmp_path / "run")
    assert [(e.steps, e.end) for e in found] == [(5, "success")] * 2
    assert found[1].actions.tolist() == [[-g, 0.5 - g] for g in range(5, 10)]
    wanted = np.array([(200, 20 * g, 60) for g in range(5, 10)])[:, None, None]
    assert np.abs(found[1].images["wrist"][:-1] - wanted).max() <= 3
