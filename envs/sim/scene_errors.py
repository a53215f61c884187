"""Turns a mistake in a user's scene into a message that names its file and the cause."""

import contextlib
import functools
import inspect
import reprlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robot_rl.core.actions import ActionLayout
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.scene import Scene
from robot_rl.scripting import Move
from robot_rl.settings.schema.task import TaskSettings

_CALLED = (
    *("shuffle", "succeeded", "next_move", "near_miss"),
    *("put_back", "is_ready_to_start", "is_lost", "slip"),
)


def file_of(scene: Scene) -> str:
    return inspect.getfile(type(scene))


def has_script(kind: type[Scene], task: TaskSettings) -> bool:
    """Whether the scripted operator can do the task. `next_pose` serves one arm with no gripper."""
    has_pose = kind.next_pose is not Scene.next_pose and task.layout.has_gripper == (False,)
    return has_pose or kind.next_move is not Scene.next_move


def guarded_scene(kind: type[Scene], *arguments: Any, **keywords: Any) -> Scene:
    file = inspect.getfile(kind)
    with _naming(file):
        scene = kind(*arguments, **keywords)
    for name in _CALLED:
        setattr(scene, name, functools.partial(_call, file, getattr(scene, name)))
    return scene


def require_fitting_move(move: Any, scene: Scene, layout: ActionLayout) -> Move:
    """A pose alone counts as a move."""
    move = Move(move) if isinstance(move, Pose) else move
    arms, grippers = len(layout.arms), len(layout.gripper_arms)
    fits = (
        isinstance(move, Move)
        and (len(move.each_aim), len(move.each_closed)) == (arms, grippers)
        and all(isinstance(aim, Pose | None) for aim in move.each_aim)
    )
    if not fits:
        raise InputError(
            f"{file_of(scene)}: the scripted operator needs a Move with a Pose or None for each of "
            f"{arms} arm(s), and `closed` for each of {grippers} gripper(s) that the task has. It "
            f"got {reprlib.repr(move)}."
        )
    if np.shape(move.wrench) not in ((), (6,), (arms, 6)) or not np.isfinite(move.wrench).all():
        raise InputError(f"{file_of(scene)}: a Move's wrench needs 6 finite numbers for each arm.")
    if not all(np.isfinite(aim.position_m).all() for aim in move.each_aim if aim):
        raise InputError(f"{file_of(scene)}: the scripted operator's aim is not finite.")
    return move


def _call(file: str, method: Callable, *arguments: Any) -> Any:
    with _naming(file):
        result = method(*arguments)
    return _steps(file, result) if isinstance(result, Iterator) else result


def _steps(file: str, moves: Iterator) -> Iterator:
    with _naming(file):
        yield from moves


@contextlib.contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except RobotRlError:
        raise
    except Exception as error:
        own = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
        place = f", line {own[-1].lineno}, in {own[-1].name}" if own else ""
        raise InputError(f"{file}{place}: {type(error).__name__}: {error}") from error
