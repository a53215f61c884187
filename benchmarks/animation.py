"""Draws the README's animation: the first trials of several tasks, cloned and then after RL.

python benchmarks/animation.py docs/learning.gif runs/suite/push_puck-9/rl runs/suite/handover-9/rl

Each run is one of `suite.py`, whose first budget was 0.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.evaluations import EvaluationDirectory, evaluations
from robot_rl.data.run_directory import RunDirectory

_TRIALS, _PAUSE_FRAMES, _SIDE_PX, _STRIDE = 3, 5, 208, 2


def clip(evaluation: EvaluationDirectory) -> list[np.ndarray]:
    """Its first trials, however they end."""
    result, store, frames = evaluation.load_result(), EpisodeStore(evaluation.episodes_dir), []
    minutes = result["robot_minutes"]
    stage = f"{minutes:g} min of RL" if minutes else "cloned"
    score = f"{stage}: {result['successes']} of {result['episodes']}"
    for trial_id in [*store.paths][:_TRIALS]:
        trial, shots = store.load(trial_id), evaluation.load_overview(trial_id)
        frames += [captioned(shot, trial.task, score, None) for shot in shots[::_STRIDE]]
        frames += [captioned(shots[-1], trial.task, score, trial.end == "success")] * _PAUSE_FRAMES
    return frames


def captioned(pixels: np.ndarray, title: str, score: str, succeeded: bool | None) -> np.ndarray:
    frame = cv2.resize(pixels, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    if succeeded is not None:
        colour = (0, 170, 60) if succeeded else (220, 40, 40)
        cv2.rectangle(frame, (0, 0), (_SIDE_PX - 1, _SIDE_PX - 1), colour, 10)
    frame = np.pad(frame, ((22, 22), (2, 2), (0, 0)), constant_values=255)
    for text, y_px in ((title, 16), (score, len(frame) - 7)):
        cv2.putText(frame, text, (4, y_px), cv2.FONT_HERSHEY_SIMPLEX, 0.48, 0, 1, cv2.LINE_AA)
    return frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gif", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    options = parser.parse_args()
    found = [[*evaluations(RunDirectory(run)).values()] for run in options.runs]
    rows = [[clip(own[index]) for own in found] for index in (0, -1)]
    frames = [
        np.vstack([np.hstack([own[index % len(own)] for own in row]) for row in rows])
        for index in range(max(map(len, rows[-1])))
    ]
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (Image.fromarray(f).quantize(palette=palette, dither=0) for f in frames)
    first.save(options.gif, save_all=True, append_images=rest, duration=100, loop=0, optimize=True)


if __name__ == "__main__":
    main()
