import cv2
import numpy as np
import pytest
import safetensors.numpy
import torch
from numpy.testing import assert_allclose
from torch.nn import functional

from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.vision import backbone
from robot_rl.vision.augmentation import augmented
from robot_rl.vision.backbone import Backbone
from robot_rl.vision.extractor import FeatureExtractor, fit_pca
from robot_rl.vision.pretrained import load_pretrained

FRAMES = np.random.default_rng(0).integers(256, size=(6, 64, 64, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def pretrained():
    return load_pretrained(None)


def textbook_resnet(arrays, frames, stages):
    weights = {name: torch.tensor(array) for name, array in arrays.items()}

    def layer(x, conv, norm, stride, padding):
        x = functional.conv2d(x, weights[f"{conv}.weight"], None, stride, padding)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = torch.tensor(x).float().permute(0, 3, 1, 2)
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2, 3).relu(), 3, 2, 1)
    for block in (f"layer{stage + 1}.{half}" for stage in range(stages) for half in (0, 1)):
        halves = block in ("layer2.0", "layer3.0", "layer4.0")
        skip = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2, 0) if halves else x
        x = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + halves, 1).relu()
        x = (layer(x, f"{block}.conv2", f"{block}.bn2", 1, 1) + skip).relu()
    return x.permute(0, 2, 3, 1)


@pytest.mark.parametrize("stages", [2, 4])
def test_the_folded_backbone_is_resnet_18(stages):
    pretrained = load_pretrained(None, stages)
    expected = textbook_resnet(pretrained.arrays, FRAMES, stages)
    assert_allclose(Backbone(pretrained)(FRAMES).cpu(), expected, atol=1e-3)


def test_features_are_white_on_the_frames_that_fitted_them(pretrained):
    features = FeatureExtractor(pretrained, fit_pca(pretrained, FRAMES, 16))(FRAMES)
    assert features.shape == (6, 8, 8, 16)
    assert_allclose(np.cov(features.reshape(-1, 16).T), np.eye(16), atol=0.05)


def test_bfloat16_changes_features_far_less_than_noise_of_one_grey_level(pretrained, monkeypatch):
    monkeypatch.setattr(backbone, "has_fast_bfloat16", lambda: True)
    frames = np.stack([cv2.resize(frame[:6, :6], (64, 64)) for frame in FRAMES]).clip(1, 254)
    noisy = (frames + np.random.default_rng(0).integers(-1, 2, frames.shape)).astype(np.uint8)
    pca = fit_pca(pretrained, frames, 48)
    as_in_format_1 = StateDict(pca.arrays, {"trunk_sha256": pretrained.sha256()})
    exact, fast = (FeatureExtractor(pretrained, each) for each in (as_in_format_1, pca))
    rounding, noise = (np.std(x - exact(frames), dtype="f4") for x in (fast(frames), exact(noisy)))
    assert 0 < rounding < noise / 2


def test_an_encoder_refuses_other_weights(pretrained):
    other = StateDict({name: array + 1 for name, array in pretrained.arrays.items()}, {})
    with pytest.raises(InputError, match="differ from those that this run was made with"):
        FeatureExtractor(other, fit_pca(pretrained, FRAMES, 16))


def test_a_local_copy_loads_from_a_file_or_its_folder(pretrained, tmp_path):
    safetensors.numpy.save_file(pretrained.arrays, tmp_path / "model.safetensors")
    for path in (tmp_path, tmp_path / "model.safetensors"):
        assert load_pretrained(str(path)).sha256() == pretrained.sha256()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<html>", "cannot read"), (safetensors.numpy.save({"w": np.ones(1)}), "not hold a ResNet")],
)
def test_a_wrong_local_copy_is_refused(tmp_path, content, cause):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_pretrained(str(tmp_path))


def test_augmentation_changes_a_copy_and_moves_nothing():
    frames = np.zeros((20, 64, 64, 3), np.uint8)
    frames[:, :, 32:] = 150
    changed = augmented(frames, np.random.default_rng(0))
    assert frames.max() == 150 and (changed != frames).any(axis=(1, 2, 3)).all()
    assert np.array_equal(np.median(changed, axis=0) > 0, frames[0] > 0)
