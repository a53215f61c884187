"""Data sets as other people's tools and interrupted downloads leave them."""

import json
import tracemalloc

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builders import in_process
from external import colour, lerobot_set
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 4096\n"
DATA, LIST = "data/chunk-000/file-000.parquet", "meta/episodes/chunk-000/file-000.parquet"
LAST = np.arange(10) % 5 == 4


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


def imported(root, *words):
    result = in_process("import", f"source={root}", f"run={root.with_name('run')}", *words)
    store = EpisodeStore(root.with_name("run") / "episodes")
    return " ".join(result["warnings"]), [store.load(name) for name in store.paths]


def refused(root, cause, *words):
    with pytest.raises(InputError, match=cause):
        imported(root, *words)
    assert not root.with_name("run").exists()


def edit_table(file, columns):
    """None removes a column."""
    table = pq.read_table(file)
    table = dict(zip(table.column_names, table.columns, strict=True)) | columns
    pq.write_table(pa.table({k: v for k, v in table.items() if v is not None}), file)


def edit_info(root, features=(), **changes):
    info = json.loads((file := root / "meta/info.json").read_text()) | changes
    info["features"] = {k: v for k, v in (info["features"] | dict(features)).items() if v}
    file.write_text(json.dumps(info))


def with_columns(root, columns, **options):
    edit_table(lerobot_set(root, **options) / DATA, columns)
    edit_info(root, {k: None if v is None else {"dtype": "float32"} for k, v in columns.items()})
    return root


def pictures(pixels, ending=".png"):
    return [{"bytes": cv2.imencode(ending, pixels)[1].tobytes(), "path": None}] * 10


@pytest.mark.parametrize(
    "name",
    ["intervention", "is_intervention", "complementary_info.is_intervention", "info.intervened"],
)
def test_only_flagged_steps_are_the_operators(root, name):
    _, found = imported(with_columns(root, {name: np.arange(10) % 5 > 2}))
    assert [e.by_operator.tolist() for e in found] == [[False] * 3 + [True] * 2] * 2
    assert list(found[0].state) == ["state"]


def test_a_flag_under_another_name_is_named_by_a_key(root):
    with_columns(root, {"teleop": LAST, "intervention": np.arange(10) / 10})
    refused(root, r"intervention in data/.*other than 0 or 1.*columns=\{intervention:NAME")
    assert imported(root, "columns={intervention:teleop}")[1][0].human_steps == 1


@pytest.mark.parametrize(
    ("kind", "ending", "feature"),
    [("u2", ".png", {}), ("f4", ".tiff", {}), ("u1", ".png", {"info": {"is_depth_map": True}})],
)
def test_depth_is_left_out_by_name(root, kind, ending, feature):
    key, depth = "observation.images.range", np.arange(1024).reshape(32, 32).astype(kind)
    with_columns(root, {key: pictures(depth, ending)})
    edit_info(root, {key: {"dtype": "image"} | feature})
    warnings, found = imported(root)
    assert [list(e.images) for e in found] == [["front"]] * 2 and f"depth {key}" in warnings


def test_openpis_names_and_every_column_of_state(root):
    rows = [[g, -g] for g in range(10)]
    new = dict.fromkeys(("actions", "state", "joint_position", "observation.effort"), rows)
    new |= {"wrist_image": pictures(np.zeros((32, 32, 3), "u1"))}
    _, found = imported(with_columns(root, new | {"action": None, "observation.state": None}))
    assert found[1].actions.tolist() == rows[5:]
    assert {name: values[:-1].tolist() for name, values in found[1].state.items()} == dict.fromkeys(
        ("state", "joint_position", "effort"), rows[5:]
    )
    assert set(found[1].images) == {"front", "wrist_image"}


def test_an_action_in_several_columns(root):
    with_columns(root, {"action": None, "action.arm": [[1, 2]] * 10, "action.grip": [3] * 10})
    refused(root, r"action\.arm, action\.grip.*columns=\{action:NAME")
    _, found = imported(root, "columns={action:action.arm+action.grip}")
    assert found[0].actions.tolist() == [[1, 2, 3]] * 5


def test_a_camera_that_was_never_shipped_is_left_out_by_the_key_that_is_named(root):
    lerobot_set(root, version="v2.1", video=True)
    edit_info(root, {"observation.images.side": {"dtype": "video"}})
    refused(root, r"images\.side/episode_000000\.mp4.*'leave_out=\[side\]'")
    refused(root, "no camera or column sied", "leave_out=[side,sied]")
    assert [list(e.images) for e in imported(root, "leave_out=[side]")[1]] == [["front"]] * 2


@pytest.mark.parametrize("name", ["info.json", "episodes.jsonl", "*1.parquet", "*1.mp4"])
def test_a_git_lfs_pointer_is_named(root, name):
    file = next(lerobot_set(root, version="v2.1", video=True).rglob(name))
    file.write_text(POINTER)
    refused(root, f"{file.name}.*git lfs pull")


def test_a_path_template_is_filled_in_or_named(root):
    lerobot_set(root, version="v2.1")
    edit_info(root, data_path="data/{split}/episode_{episode_index:06d}.parquet")
    refused(root, r"info\.json has the data_path")
    edit_info(root, data_path="data/chunk-{chunk_index:03d}/episode_{episode_index:06d}.parquet")
    assert len(imported(root)[1]) == 2


@pytest.mark.parametrize("listed", [16, 64, 99])
def test_a_listed_length_that_is_too_short(root, listed):
    edit_table(lerobot_set(root, (100, 20)) / LIST, {"length": [listed, 20]})
    refused(root, f"more rows than the {listed} listed.*file-000.parquet has 100.*as_found=true")
    assert [(e.steps, e.end) for e in imported(root, "as_found=true")[1]] == [
        (100, "success"),
        (20, "success"),
    ]


def test_a_total_that_disagrees_with_the_rows(root):
    edit_info(lerobot_set(root), total_frames=11)
    refused(root, "counts 11 rows")
    edit_info(root, total_frames=9)
    assert "counts 9 rows" in imported(root)[0]


def test_rows_are_found_where_the_index_is_stale(root):
    table = pq.read_table(lerobot_set(root, (5, 5, 5)) / DATA)
    pq.write_table(table[:7], root / DATA)
    pq.write_table(table[7:], root / DATA.replace("file-000", "file-001"))
    _, found = imported(root)
    assert np.vstack([e.actions for e in found]).ravel().tolist() == [-g for g in range(15)]
    assert found[2].images["front"][0, 0, 0].tolist() == list(colour(10))


def test_rows_are_ordered_by_their_frame_index_and_a_gap_is_refused(root):
    with_columns(root, {"frame_index": [0, 1, 2, 3, 5, 0, 1, 2, 3, 4]})
    refused(root, "frame_index of episode 0 .* skips")
    edit_table(root / DATA, {"frame_index": [1, 0, 2, 3, 4] * 2})
    first = imported(root)[1][0]
    assert first.actions.ravel().tolist() == [-1, 0, -2, -3, -4]
    assert first.images["front"][:, 0, 0, 0].tolist() == [20, 0, 40, 60, 80, 80]


def test_a_partial_download_gives_its_whole_episodes_when_asked(root):
    next(lerobot_set(root, (5, 5, 5), "v2.1", video=True).rglob("*1.mp4")).unlink()
    refused(root, r"episode_000001\.mp4.*as_found=true")
    warnings, found = imported(root, "as_found=true")
    assert [e.actions[0, 0] for e in found] == [0, -10] and "episodes 1." in warnings


DENSE = np.arange(10) % 5 / 5


@pytest.mark.parametrize(
    ("columns", "words", "ends"),
    [
        ({"next.success": np.arange(10) == 9}, (), ["timeout", "success"]),
        ({"is_success": np.arange(10) < 5}, (), ["success", "timeout"]),
        ({"next.truncated": np.arange(10) == 4}, (), ["timeout", "success"]),
        ({"masks": np.arange(10) != 9, "next.reward": DENSE}, (), ["timeout", "failure"]),
        ({"next.reward": DENSE}, (), ["timeout"] * 2),
        ({"next.reward": DENSE}, ("success_reward=0.8",), ["success"] * 2),
    ],
)
def test_flags_and_masks_outrank_the_reward(root, columns, words, ends):
    assert [e.end for e in imported(with_columns(root, columns), *words)[1]] == ends


def test_a_success_with_no_reward_is_rewarded_on_its_last_step(root):
    _, found = imported(lerobot_set(root, paid=None), "all_succeeded=true")
    assert [e.rewards.tolist() for e in found] == [[0, 0, 0, 0, 1]] * 2


def test_an_episodes_frames_are_never_in_memory_together(root):
    imported(lerobot_set(root.with_name("first"), (1,)))  # Libraries load.
    lerobot_set(root, (200,), px=128)
    tracemalloc.start()
    in_process("import", f"source={root}", f"run={root.with_name('run')}")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 200 * 128 * 128 * 3 / 2


def test_a_data_set_further_down_is_pointed_to(root):
    lerobot_set(root / "snapshots/abc")
    refused(root, "Give source=.*snapshots/abc")


def test_depth_in_a_video_of_12_bits_is_left_out(root):
    lerobot_set(root, (5,), "v2.1", video=True)
    edit_info(root, {"observation.images.range": {"dtype": "video"}})
    (folder := root / "videos/chunk-000/observation.images.range").mkdir()
    with av.open(str(folder / "episode_000000.mp4"), "w", format="matroska") as container:
        stream = container.add_stream("ffv1", 10, width=32, height=32, pix_fmt="gray12le")
        frame = av.VideoFrame.from_ndarray(np.full((32, 32), 900, "u2"), format="gray16le")
        container.mux([*stream.encode(frame), *stream.encode()])
    warnings, (found,) = imported(root)
    assert list(found.images) == ["front"] and "depth observation.images.range" in warnings
