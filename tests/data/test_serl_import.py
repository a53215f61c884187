import collections
import itertools
import json
import os
import pickle  # noqa: TID251
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest

from builders import fingerprint, in_process
from external import SAMPLES, dump, needs_samples, transitions
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore


@pytest.fixture
def imported(tmp_path):
    def bring(source, *words):
        result = in_process("import", f"source={source}", f"run={tmp_path / 'run'}", *words)
        store = EpisodeStore(tmp_path / "run/episodes")
        return result, [store.load(name) for name in store.paths]

    return bring


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_demonstrations_are_split_and_named_and_stored_as_recorded(imported, tmp_path, protocol):
    rows = transitions(3) + transitions(2, 10, reward=0) + transitions(2, 20, 0, done=False)
    rows += transitions(1, 30, reward=0.9) + transitions(
        1, 40, reward=0, succeed=np.True_, tags=[None, ()]
    )
    rows[0]["observations"] = collections.OrderedDict(rows[0]["observations"])
    rows[2] |= {"rewards": jnp.array([1]), "dones": np.int64(1)}
    result, found = imported(dump(tmp_path / "démos 1.pkl", rows, protocol))
    assert [(e.steps, e.human_steps, e.end) for e in found] == [
        (3, 3, "success"),
        (2, 2, "timeout"),
        (2, 2, "abort"),
        (1, 1, "success"),
        (1, 1, "success"),
    ]
    assert found[1].actions.tolist() == [[1.0] * 6, [1.1] * 6]
    assert found[1].images["wrist_1"][:, 0, 0].tolist() == [[k, 50, 200] for k in (10, 11, 12)]
    firsts = {name: round(100 * float(rows[0, 0])) for name, rows in found[0].state.items()}
    assert firsts == {
        "gripper_opening": 0,
        "force_n": 1,
        "position_m": 4,
        "euler_xyz_rad": 7,
        "torque_nm": 10,
        "velocity_m_s": 13,
        "angular_velocity_rad_s": 16,
    }
    assert ["frame bug" in w or "beyond ±1" in w for w in result["warnings"]] == [True, True]


def test_two_arms_and_unknown_layouts(imported, tmp_path):
    _, (two,) = imported(dump(tmp_path / "a.pkl", transitions(2, size=26, action_size=14)))
    assert two.state["second/gripper_opening"][0] == pytest.approx([0.13])
    assert two.state["second/velocity_m_s"][1] == pytest.approx([1.2, 1.21, 1.22])
    result, (_, odd) = imported(dump(tmp_path / "b.pkl", transitions(2, size=5)))
    assert list(odd.state) == ["state"] and "no known layout" in result["warnings"][0]


def test_intervention_flags_are_kept(imported, tmp_path):
    rows = transitions(3)
    rows[1]["infos"] = {"intervene_action": rows[1]["actions"]}
    _, (demo,) = imported(dump(tmp_path / "demos.pkl", rows))
    assert demo.by_operator.tolist() == [False, True, False]


def test_an_actors_two_buffers_give_each_step_once_with_who_drove(imported, tmp_path):
    rows = transitions(4, reward=0) + transitions(3, 10)
    for step, part, driven in ((1000, rows[:5], rows[1:3]), (10000, rows[5:], [])):
        dump(tmp_path / f"ckpt/buffer/transitions_{step}.pkl", part)
        dump(tmp_path / f"ckpt/demo_buffer/transitions_{step}.pkl", driven)
    _, found = imported(tmp_path / "ckpt")
    assert [(e.by_operator.astype(int).tolist(), e.end) for e in found] == [
        ([0, 1, 1, 0], "timeout"),
        ([0], "abort"),
        ([0, 0], "success"),
    ]


@pytest.mark.parametrize(
    ("name", "words", "frames"),
    [
        ("ram_2_success_images_2025.pkl", (), [0, 1]),
        ("ram_failure_images_2025.pkl", (), []),
        ("fw_bin_relocate_2_front_cam_goal_2024.pkl", (), [1, 2]),
        ("renamed.pkl", ("frames=success",), [0, 1]),
    ],
)
def test_a_classifiers_file_is_labelled_by_its_name(imported, tmp_path, name, words, frames):
    rows = transitions(2, reward=0, done=False) + transitions(1, 9, reward=0, done=False)
    result, found = imported(dump(tmp_path / name, rows), *words)
    assert ([e.steps for e in found], result["classifier_frames"]) == ([2, 1], 3)
    assert in_process("info", f"run={tmp_path / 'run'}", "episode=0")["success_frames"] == frames
    listed = in_process("info", f"run={tmp_path / 'run'}")["episodes"]
    assert [each["human_steps"] for each in listed] == [0, 0]


def test_importing_twice_adds_nothing_but_equal_episodes_are_kept(imported, tmp_path):
    source = dump(tmp_path / "a.pkl", transitions(2) + transitions(2))
    assert imported(source)[0]["episodes"] == 2
    before = fingerprint(tmp_path / "run")
    again, _ = imported(source.rename(tmp_path / "copy.pkl"))
    assert (again["episodes"], again["already_there"]) == (0, 2)
    assert fingerprint(tmp_path / "run") == before
    assert in_process("info", f"run={tmp_path / 'run'}", "verify=true")["damaged"] == {}


def ended(rewards, mask, first=0, **info):
    rows = transitions(len(rewards), first, **info)
    for row, reward in zip(rows, rewards, strict=True):
        row["rewards"] = reward
    rows[-1]["masks"] = mask
    return rows


@pytest.mark.parametrize(
    ("rows", "ends"),
    [
        (ended([0.1, 0.4, 0.7], mask=1), ["timeout"]),
        (ended([0.1, 0.4, 0.7], mask=0), ["failure"]),
        (ended([0.1, 0.2, 0.3], mask=1, is_success=True), ["success"]),
        (ended([0.5, 1.0, 1.5], mask=0), ["failure"]),
        (ended([0.1, 0.4, 10], mask=0), ["success"]),
        (ended([-1, -1, 0], mask=0), ["failure"]),
        (ended([0, 0, 1], mask=1), ["timeout"]),
        (ended([0, 0, 1], mask=0, succeed=False), ["timeout"]),
        (ended([0, 0], mask=0), ["timeout"]),  # HIL-SERL's time limit.
        (ended([0, 0], mask=0) + ended([0, 0], mask=1, first=5), ["failure", "timeout"]),
    ],
)
def test_flags_and_masks_outrank_the_reward(imported, tmp_path, rows, ends):
    assert [e.end for e in imported(dump(tmp_path / "a.pkl", rows))[1]] == ends


def test_a_flag_of_intervention_under_a_usual_name_or_a_key(imported, tmp_path):
    rows = [row | {"infos": {"is_intervention": k == 1}} for k, row in enumerate(transitions(3))]
    assert imported(dump(tmp_path / "a.pkl", rows))[1][0].by_operator.tolist() == [0, 1, 0]
    rows = [row | {"teleop": k > 0} for k, row in enumerate(transitions(3, 5))]
    _, found = imported(dump(tmp_path / "b.pkl", rows), "columns={intervention:teleop}")
    assert found[1].by_operator.tolist() == [0, 1, 1]


@pytest.mark.parametrize("shape", [(32, 32), (1, 32, 32), (1, 32, 32, 1)])
def test_depth_is_left_out_by_name_and_all_state_is_kept(imported, tmp_path, shape):
    rows = transitions(2)
    for seen in (row[key] for row in rows for key in ("observations", "next_observations")):
        seen["state"] = {"left": {"pose": np.ones(2)}, "right": {"pose": np.zeros(2)}}
        seen |= {"range": np.ones(shape, "u2"), "side": seen["wrist_1"]}
    result, (found,) = imported(dump(tmp_path / "a.pkl", rows), "leave_out=[side]")
    assert list(found.state) == ["state/left/pose", "state/right/pose"]
    assert list(found.images) == ["wrist_1"] and "range (uint16" in result["warnings"][0]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickle_is_never_in_memory_whole(tmp_path, protocol):
    rows = [row for first in range(0, 200, 20) for row in transitions(19, first)]
    for row, after in itertools.pairwise(rows):
        if not row["dones"]:
            after["observations"] = row["next_observations"]  # Stored once, and referred to.
    for seen in (row[key] for row in rows for key in ("observations", "next_observations")):
        seen["wrist_1"] = np.resize(seen["wrist_1"], (1, 200, 200, 3))
    source = dump(tmp_path / "a.pkl", rows, protocol)
    in_process("import", f"source={source}", f"run={tmp_path / 'first'}")  # Libraries load.
    tracemalloc.start()
    assert in_process("import", f"source={source}", f"run={tmp_path / 'run'}")["episodes"] == 10
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < source.stat().st_size / 4


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


def spoilt(**changes):
    rows = transitions(2) + transitions(2, 5)
    rows[-1] |= changes
    return pickle.dumps(rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (spoilt(infos=MakesAFolder()), r"asks for 'posix\.mkdir', which could run code"),
        (spoilt()[:-200], "cut short"),
        (spoilt()[:-200] + b".", "refused"),
        (b"", "not a pickle"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"PK\x03\x04 a zip", "not a pickle"),
        (pickle.dumps({"weights": np.ones(3)}), "a list of transitions"),
        (pickle.dumps([]), "holds no steps"),
        (spoilt(actions=np.array([None] * 6)), "not of numbers"),
        (spoilt(actions=np.full(6, np.nan)), "actions holds something other than finite"),
        (spoilt(actions=np.ones(7)), "cannot be imported"),
        (spoilt(next_observations={"state": np.ones(19)}), "lacks 'wrist_1'"),
        (b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b".", "refused"),
        (b"\x80\x04]j\xff\xff\xff\x7f.", "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_changes_nothing(imported, tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    (bad := tmp_path / "bad.pkl").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.pkl.*{cause}"):
        imported(bad)
    assert list(tmp_path.iterdir()) == [bad]
    imported(dump(tmp_path / "good.pkl", transitions(2, 30)))
    before = fingerprint(tmp_path / "run"), sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError):
        imported(bad, "seed=5")
    assert (fingerprint(tmp_path / "run"), sorted(tmp_path.rglob("*"))) == before


@needs_samples
def test_a_users_real_recordings(imported):
    name = "ram_insertion_10_demos_2025-09-10_17-25-47.pkl"
    rows = json.loads((SAMPLES / "hil_real/expected.json").read_text())[name]["transitions"]
    _, found = imported(SAMPLES / "hil_real" / name)
    for episode, row in zip(found, rows, strict=True):
        assert np.hstack([*episode.state.values()]).tolist() == [row["state"], row["next_state"]]
        assert (episode.actions.tolist(), episode.end) == ([row["action"]], "success")
        assert episode.images["wrist_2"][1].sum() == row["pixel_sums"]["next_wrist_2"]
        pose = row["original_state_obs"]["tcp_pose"]
        assert episode.tool_poses[1, :3] == pytest.approx(pose[:3])
        assert episode.origin.has_frame_bug
