"""A short film of evaluation trials: the cell, beside what the policy sees."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import RobotRlError

OVERVIEW_PX = 384
_FREEZE_S = 0.6


def trial_frames(number: int, episode: Episode, overview: Sequence[np.ndarray]) -> list[np.ndarray]:
    """`overview` has a frame for each observation. If it has none, a camera is enlarged."""
    first = next(iter(episode.images.values()))
    overview = overview or [cv2.resize(frame, (OVERVIEW_PX, OVERVIEW_PX)) for frame in first]
    side_px = OVERVIEW_PX // len(episode.images) // 2 * 2
    frames = []
    for index, scene in enumerate(overview):
        wrist = np.vstack([images[index] for images in episode.images.values()])
        frame = np.hstack([scene, cv2.resize(wrist, (side_px, OVERVIEW_PX))])
        outcome = episode.end if index == episode.steps else ""
        caption = f"trial {number}   {index * episode.period_s:.1f} s   {outcome}"
        frame[-28:, :OVERVIEW_PX] //= 3
        origin = (8, OVERVIEW_PX - 9)
        cv2.putText(
            frame, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,) * 3, 1, cv2.LINE_AA
        )
        frames.append(frame)
    return frames + frames[-1:] * round(_FREEZE_S / episode.period_s)


def write_video(path: Path, frames: Sequence[np.ndarray], frames_per_s: float) -> None:
    height, width, _ = frames[0].shape
    for codec in ("vp09", "mp4v"):  # Browsers play the first; every OpenCV build has the second.
        fourcc = cv2.VideoWriter.fourcc(*codec)
        writer = cv2.VideoWriter(str(path.absolute()), fourcc, frames_per_s, (width, height))
        if writer.isOpened():
            for frame in frames:
                writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            writer.release()
            return
    raise RobotRlError(f"OpenCV cannot write {path}. The result is saved beside it.")
