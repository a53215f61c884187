"""Videos of evaluation trials, with an overview beside the cameras, and of single episodes."""

import io
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.files import write_atomically
from robot_rl.core.images import side_by_side

OVERVIEW_PX = 384
_VIEW_PX, _CAPTION_PX = 256, 28
_FREEZE_S = 0.6
_VP9_OPTIONS = {"deadline": "realtime", "cpu-used": "8", "crf": "24", "b": "0"}


def trial_frames(number: int, episode: Episode, overview: Sequence[np.ndarray]) -> list[np.ndarray]:
    """One trial's captioned frames. With an empty `overview`, the first camera is enlarged."""
    first = next(iter(episode.images.values()))
    overview = overview or [cv2.resize(frame, (OVERVIEW_PX, OVERVIEW_PX)) for frame in first]
    side_px = OVERVIEW_PX // len(episode.images) // 2 * 2
    frames, ending = [], episode.end + (", assisted" if episode.human_steps else "")
    for index, scene in enumerate(overview[: episode.steps + 1]):
        wrist = np.vstack([images[index] for images in episode.images.values()])
        frame = np.hstack([scene, cv2.resize(wrist, (side_px, OVERVIEW_PX))])
        outcome = ending if index == episode.steps else ""
        caption = f"trial {number}   {index * episode.period_s:.1f} s   {outcome}"
        frame[-_CAPTION_PX:, :OVERVIEW_PX] //= 3
        _caption(frame, caption)
        frames.append(frame)
    return frames + frames[-1:] * round(_FREEZE_S / episode.period_s)


def episode_frames(episode: Episode) -> list[np.ndarray]:
    """The episode's cameras side by side, captioned with who acted and how it ended."""
    count = episode.steps + 1 - bool(episode.origin and episode.origin.last_frame_missing)
    frames = []
    for index in range(count):
        views = side_by_side([each[index] for each in episode.images.values()], _VIEW_PX)
        frames.append(np.pad(views, ((0, _CAPTION_PX), (0, 0), (0, 0))))
        word = episode.end if index == count - 1 else episode.sources[index]
        _caption(frames[-1], f"{index * episode.period_s:.1f} s   {word}")
    return frames


def _caption(frame: np.ndarray, text: str) -> None:
    origin = (8, len(frame) - 9)
    cv2.putText(frame, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,) * 3, 1, cv2.LINE_AA)


def write_video(path: Path, frames: Sequence[np.ndarray], frames_per_s: float) -> None:
    """Writes an MP4 file, as VP9, which browsers play."""
    import av  # Only here, since it loads FFmpeg.

    content, rate = io.BytesIO(), Fraction(frames_per_s).limit_denominator(1000)
    with av.open(content, "w", format="mp4") as container:
        stream = container.add_stream("libvpx-vp9", rate, _VP9_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, _ = frames[0].shape
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    write_atomically(path, content.getvalue())
