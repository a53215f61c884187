"""Trains the twin, and draws the README's animation: the same first trials at three stages.

python benchmarks/animation.py runs/animation docs/learning.gif
"""

from robot_rl.cli.environment import set_up_libraries
from robot_rl.envs.sim.gl import choose_gl_backend

set_up_libraries()
choose_gl_backend()

import argparse
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import robot_rl
from robot_rl.envs.sim.cameras import Canvas, SimCamera
from robot_rl.envs.sim.twin import SimRig, SimulatorJudge
from robot_rl.settings.compose import compose

_MINUTES, _TRIALS, _MAX_STEPS, _PAUSE_FRAMES = (0, 0.5, 3), 3, 45, 7
_SIDE_PX, _SEED = 256, 1


def command(*words: str) -> None:
    subprocess.run([sys.executable, "-P", "-m", "robot_rl", *words], check=True)


def record(policy_folder: Path, title: str) -> list[list[np.ndarray]]:
    settings, policy = compose({}), robot_rl.load_policy(policy_folder, _SEED)
    twin = SimRig(settings.task, settings.rig)
    env, model = twin.env(SimulatorJudge(twin.scene)), twin.scene.model
    model.camera("overview").fovy[0] = 25
    model.camera("overview").pos[2] -= 0.045
    camera, trials = SimCamera(model, twin.scene.data, Canvas(model), "overview", _SIDE_PX), []
    for trial in range(_TRIALS):
        (observation, _), frames, end = env.reset(seed=trial), [], None
        policy.reset()
        while end is None and len(frames) < _MAX_STEPS:
            observation, *_, info = env.step(policy.act(observation))
            end, seconds = info["end"], (len(frames) + 1) * settings.task.period_s
            frames.append(captioned(camera.read().pixels, title, f"{seconds:.1f} s  {end or ''}"))
        trials.append(frames)
    return trials


def captioned(pixels: np.ndarray, title: str, status: str) -> np.ndarray:
    frame = np.pad(pixels, ((26, 24), (2, 2), (0, 0)), constant_values=255)
    colour = (0, 130, 40) if "success" in status else (90, 90, 90)
    for text, y_px, ink in ((title, 18, (0, 0, 0)), (status, len(frame) - 7, colour)):
        cv2.putText(frame, text, (6, y_px), cv2.FONT_HERSHEY_SIMPLEX, 0.55, ink, 1, cv2.LINE_AA)
    return frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("gif", type=Path)
    options = parser.parse_args()
    run, stages = f"run={options.folder / 'run'}", []
    if not options.folder.exists():
        command("record", run, f"seed={_SEED}")
        command("classifier", run)
    for minutes in _MINUTES:
        if not (policy := options.folder / f"policy-{minutes}").exists():
            command("train", run, f"robot_minutes={minutes}")
            command("export", run, "format=policy", f"to={policy}")
        stages.append(record(policy, f"after {minutes} robot minutes" if minutes else "untrained"))
    frames = [
        np.hstack([own[min(index, len(own) - 1)] for own in trial])
        for trial in zip(*stages, strict=True)
        for index in range(max(map(len, trial)) + _PAUSE_FRAMES)
    ]
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(64, Image.Quantize.MAXCOVERAGE)
    first, *rest = (Image.fromarray(f).quantize(palette=palette, dither=0) for f in frames)
    first.save(options.gif, save_all=True, append_images=rest, duration=100, loop=0, optimize=True)


if __name__ == "__main__":
    main()
