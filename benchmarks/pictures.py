"""Draws docs/tasks/NAME.png: moments of a scripted demonstration, and what the policy sees.

python benchmarks/pictures.py
"""

from pathlib import Path

import cv2
import numpy as np

from robot_rl.cli.config import compose
from robot_rl.cli.packaged import choices
from robot_rl.envs.gl import choose_gl_backend

choose_gl_backend()

from robot_rl.envs.scripted.roles import Demonstrator
from robot_rl.envs.twin import SimulatorJudge, Twin
from robot_rl.envs.twin_cameras import Canvas, TwinCamera
from robot_rl.runtime.loop import run_episode


def picture(task: str) -> np.ndarray:
    settings = compose({"task": task})
    twin = Twin(settings.task, settings.rig)
    env, model = twin.env(SimulatorJudge(twin.scene)), twin.scene.model
    env.reset(seed=0)
    overview = TwinCamera(model, twin.scene.data, Canvas(model), "overview", 512)
    shots = [overview.read().pixels]
    hand = Demonstrator(twin.scene, env.task, settings.operator.scripted, env.np_random)
    episode = run_episode(env, "demo", None, hand, lambda _: shots.append(overview.read().pixels))
    moments = [shots[round(share * episode.steps)] for share in (0, 0.62, 1)]
    views = np.vstack([frames[-1] for frames in episode.images.values()])
    small = [cv2.resize(shot, (256, 256), interpolation=cv2.INTER_AREA) for shot in moments]
    return np.hstack([*small, views])


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "docs" / "tasks"
    folder.mkdir(exist_ok=True)
    for name in choices("task"):
        cv2.imwrite(str(folder / f"{name}.png"), picture(name)[..., ::-1])
