"""Draws docs/tasks/NAME.png: moments of a scripted demonstration, and what the policy sees.

python benchmarks/pictures.py [NAME ...]
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from robot_rl.envs.factory import simulator
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.compose import compose
from robot_rl.settings.packaged import choices
from robot_rl.settings.schema.task import SO101_SCENE

choose_gl_backend()

from robot_rl.envs.sim.cameras import Canvas, SimCamera
from robot_rl.envs.sim.operators import Demonstrator
from robot_rl.envs.sim.twin import SimulatorJudge
from robot_rl.rollout.loop import run_episode


def picture(task: str) -> np.ndarray:
    settings = compose({"task": task, "rig": "so101_twin" if task == SO101_SCENE else "twin"})
    sim = simulator(settings.task, settings.rig)
    env, model = sim.env(SimulatorJudge(sim.scene)), sim.scene.model
    env.reset(seed=0)
    overview = SimCamera(model, sim.scene.data, Canvas(model), "overview", 512)
    shots = [overview.read().pixels]
    operator = Demonstrator(sim.scene, env.task, settings.operator.scripted, env.np_random)
    episode = run_episode(
        env, "demo", None, operator, lambda _: shots.append(overview.read().pixels)
    )
    moments = [shots[round(share * episode.steps)] for share in (0, 0.62, 1)]
    views = np.vstack([frames[-1] for frames in episode.images.values()])
    views = cv2.resize(views, (256 // len(episode.images), 256))
    small = [cv2.resize(shot, (256, 256), interpolation=cv2.INTER_AREA) for shot in moments]
    return np.hstack([*small, views])


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "docs" / "tasks"
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:] or set(choices("task")) - {"gym", SO101_SCENE}:
        cv2.imwrite(str(folder / f"{name}.png"), picture(name)[..., ::-1])
