import dataclasses
import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

from builders import episode
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data import episode_file, state_dict_file
from robot_rl.data.episode_file import decode_episode, encode_episode, verify_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict


def test_an_episode_comes_back_whole():
    item = episode("pph", "fault", fault="45 N ≥ limit", fault_is_terminal=True, task="007")
    assert_equal(vars(decode_episode(encode_episode(item))), vars(item))


def test_numpy_alone_opens_an_episode(tmp_path):
    item = episode("ph", "success")
    EpisodeStore(tmp_path).add(item.id, encode_episode(item))
    with np.load(tmp_path / f"000000-{item.id}.npz", allow_pickle=False) as file:
        assert json.loads(str(file["facts"]))["end"] == "success"
        assert file["images/wrist"].shape == (3, 8, 8, 3)
        assert file["sources"].tolist() == ["policy", "human"]


@pytest.mark.parametrize("kept_bytes", [0, 10, 2000, -1000])
def test_a_cut_episode_is_named_as_damaged(tmp_path, kept_bytes):
    path = tmp_path / "cut.npz"
    path.write_bytes(encode_episode(episode())[:kept_bytes])
    with pytest.raises(InputError, match=r"cut\.npz is damaged"):
        decode_episode(path)


@pytest.mark.parametrize(
    "change",
    [
        {"id": "../../x"},
        {"rewards": np.zeros(2)},
        {"actions": np.full((3, 6), np.nan)},
        {"end": ""},
    ],
)
def test_an_inconsistent_episode_cannot_exist(change):
    with pytest.raises(ValueError, match="episode|unknown"):  # noqa: RUF043
        dataclasses.replace(episode("ppp"), **change)


def test_verifying_notices_a_flipped_bit_anywhere():
    content = encode_episode(episode())
    verify_episode(content)
    for at in [*range(0, len(content), 13), *range(len(content) - 400, len(content))]:
        with pytest.raises(InputError):
            verify_episode(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


def test_verifying_refuses_a_file_whose_checksum_was_removed():
    with zipfile.ZipFile(content := io.BytesIO(encode_episode(episode())), "a") as archive:
        archive.comment = b""
    with pytest.raises(InputError, match="checksum"):
        verify_episode(content.getvalue())


def test_files_of_a_later_release_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(episode_file, "FORMAT_VERSION", 2)
        later.setattr(state_dict_file, "FORMAT_VERSION", 2)
        content = encode_episode(episode())
        save_state_dict(tmp_path / "weights", StateDict({}, {}))
    with pytest.raises(InputError, match="Upgrade robot-rl"):
        decode_episode(content)
    with pytest.raises(InputError, match="Upgrade robot-rl"):
        load_state_dict(tmp_path / "weights")


def test_a_reopened_store_keeps_order_and_labels_and_ignores_strays(tmp_path):
    items = [episode() for _ in range(12)]
    for item in items:
        EpisodeStore(tmp_path).add(item.id, encode_episode(item))
    for stray in ("._000000-abcdef12.npz", ".000012-abcdef12.npz.7.partial", "notes.npz"):
        (tmp_path / stray).write_bytes(b"stray")
    store = EpisodeStore(tmp_path)
    assert [item.id for item in store.without_images()] == [item.id for item in items]
    store.save_labels(items[0].id, [False, False, True, True], "simulator")
    assert store.load_labels(items[0]).tolist() == [False, False, True, True]
    with pytest.raises(InputError, match="damaged or missing"):
        store.load_labels(items[1])


def test_a_state_dict_keeps_a_transposed_array_and_notices_a_flipped_bit(tmp_path):
    path, state_dict = (
        tmp_path / "weights",
        StateDict({"w": np.arange(6.0).reshape(2, 3).T}, {"n": 1}),
    )
    save_state_dict(path, state_dict)
    assert_equal(vars(load_state_dict(path)), vars(state_dict))
    path.write_bytes(path.read_bytes()[:-1] + b"\x41")
    with pytest.raises(InputError, match="checksum"):
        load_state_dict(path)
