"""Near misses for a scene that scripts none: a demonstration, disturbed."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from robot_rl.core.actions import state_key
from robot_rl.core.episode import Episode
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import Move, shifted

_MISS_M = (0.015, 0.03)
_VEERS, _VEER_S, _ON_COURSE_S, _REST_S = 4, (0.3, 0.8), (0.6, 1.4), 0.6


def disturbed(
    scene: Scene, next_move: Callable[[], Move], demo: Episode | None, rng: np.random.Generator
) -> Iterator[Move]:
    """It ends early if it succeeds after all."""
    moves = itertools.chain(_replayed(scene, demo) if demo else (), _veering(scene, next_move, rng))
    return itertools.takewhile(lambda _: not scene.succeeded(), moves)


def _replayed(scene: Scene, demo: Episode) -> Iterator[Move]:
    """A demonstration's path in another layout: its final pose, without its success.

    The fingers stay as they began, since they might find the object again.
    """
    keys = (state_key(arm, "gripper_closed") for arm in range(2))
    closed = [bool(demo.state[key][0, 0]) for key in keys if key in demo.state]
    for frame in [*range(demo.steps + 1), *(demo.steps for _ in scene.lasting(_REST_S))]:
        first, *others = map(Pose.from_array, demo.tool_poses[frame].reshape(-1, 7))
        second = [others[0].placed_in(scene.second_base)] if scene.second_base else []
        yield Move([first, *second], closed)


def _veering(
    scene: Scene, next_move: Callable[[], Move], rng: np.random.Generator
) -> Iterator[Move]:
    """Tries the task, and is pushed to one side every so often."""
    for _ in range(_VEERS):
        aside = rng.normal(size=2)
        aside_m = rng.uniform(*_MISS_M) * aside / np.linalg.norm(aside)
        for _ in scene.lasting(rng.uniform(*_VEER_S)):
            move = next_move()
            yield move._replace(aims=[aim and shifted(aim, *aside_m) for aim in move.each_aim])
        for _ in scene.lasting(rng.uniform(*_ON_COURSE_S)):
            yield next_move()
