import numpy as np
import pytest

from builders import episode, robot_rl, settings
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.core.images import compressed, crop_and_resize
from robot_rl.data.episode_file import decode_episode, encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.vision.features import FeatureCache, as_cropped

CROP = "task.crops.wrist_front=[0.25,0.125,0.5,0.5]"


def test_a_demonstration_that_is_cropped_anew_equals_one_recorded_with_that_crop(tmp_path):
    keys = "episodes=1", "record.near_misses_per_success=0"
    robot_rl("record", f"run={tmp_path / 'a'}", *keys, CROP)
    robot_rl("record", f"run={tmp_path / 'b'}", *keys)
    stores = (EpisodeStore(tmp_path / name / "episodes") for name in "ab")
    cropped, whole = (store.load(next(iter(store.paths))) for store in stores)
    assert (
        np.abs(cropped.images["wrist_front"] - whole.images["wrist_front"].astype(int)).mean() > 5
    )
    np.testing.assert_equal(as_cropped(whole, settings(CROP).task), cropped.images)
    np.testing.assert_equal(as_cropped(cropped, settings().task), whole.images)


def test_a_large_frame_is_kept_compactly_and_well_enough():
    rows, columns = np.mgrid[:480, :640]
    frame = np.stack([rows % 256, columns % 256, 255 * (rows > columns)], axis=2).astype(np.uint8)
    item = episode("h", kind="demo", uncropped={"wrist": np.array([compressed(frame)] * 2)})
    content = encode_episode(item)
    assert len(content) < frame.size / 5
    task = settings("task.cameras=[wrist]", "task.crops.wrist=[0.5,0,0.45,0.6]").task
    again = as_cropped(decode_episode(content), task)["wrist"][1]
    assert np.abs(again - crop_and_resize(frame[:288, 320:608], None, 128).astype(int)).mean() < 2


def test_crops_change_with_the_classifier_until_the_run_is_trained(classified_run, trained_run):
    def features(*keys):
        call = parse(["classifier", f"run={classified_run}", *keys])
        store = EpisodeStore(call.run.episodes_dir)
        return FeatureCache(call.run, call.settings, store).get(store.without_images()[0])

    changed = np.abs(features(CROP) - features()).max(axis=(0, 2, 3, 4)) > 0.1
    assert changed.tolist() == [True, False]
    with pytest.raises(InputError, match=r"task\.crops\.wrist_front .* `robot-rl classifier`"):
        parse(["train", f"run={classified_run}", CROP])
    with pytest.raises(InputError, match="was trained with other crops"):
        parse(["classifier", f"run={trained_run}", CROP])
