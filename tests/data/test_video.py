from pathlib import Path

import cv2
import numpy as np
import pytest

from robot_rl.data import video


def test_a_video_keeps_its_frames_colours_and_rate(tmp_path, monkeypatch):
    colours = [(200, 40 * index, 30) for index in range(5)]
    frames = [np.full((32, 48, 3), colour, np.uint8) for colour in colours]
    monkeypatch.chdir(tmp_path)
    video.write_video(Path("a:é.mp4"), frames, 1 / 0.08)
    capture = cv2.VideoCapture(str(tmp_path / "a:é.mp4"))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(12.5)
    for frame in frames:
        np.testing.assert_allclose(capture.read()[1][..., ::-1], frame, atol=8)
    assert not capture.read()[0]
