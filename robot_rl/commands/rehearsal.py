"""Tries a scene's scripted operator in a simulator of its own, and says why an attempt failed."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.seeds import stream
from robot_rl.envs.factory import simulator
from robot_rl.envs.sim.operators import Demonstrator
from robot_rl.envs.sim.scene_errors import file_of, has_script
from robot_rl.envs.sim.twin import SimulatorJudge
from robot_rl.rollout.loop import run_episode
from robot_rl.scripting import Move
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.root import Settings

_CHECKED_ATTEMPTS = 3
_AT_AIM_M, _AT_LIMIT_M, _STILL_M, _STILL_S = 0.003, 0.003, 0.002, 1.0


class Failure(NamedTuple):
    cause: str  # The same words for all failures of a kind.
    detail: str = ""


_OUTSIDE = "a waypoint is outside the workspace"


class Rehearsal:
    def __init__(self, settings: Settings, has_cameras: bool, realtime: bool = False) -> None:
        task = settings.task
        self._task = task if has_cameras else dataclasses.replace(task, cameras=(), crops={})
        self._scripted = settings.operator.scripted or compose({}).operator.scripted
        self.sim = simulator(self._task, settings.rig, realtime)
        self.env = self.sim.env(SimulatorJudge(self.sim.scene))
        self.env.np_random = self._rng = stream(settings.seed, "rehearsal")

    def reset(self) -> None:
        self.env.reset()
        if self.sim.scene.succeeded():
            raise InputError(
                f"{file_of(self.sim.scene)}: the scene is solved at reset. succeeded() must be "
                "false after shuffle() and put_back(), with the tool at task.reset.position_m."
            )

    @property
    def has_script(self) -> bool:
        return has_script(type(self.sim.scene), self._task)

    def attempt(self, after_step: Callable[[int], bool]) -> tuple[Episode, Failure | None]:
        assert self._scripted
        operator = Demonstrator(self.sim.scene, self._task, self._scripted, self._rng)
        episode = run_episode(self.env, "demo", None, operator, after_step)
        assert episode
        return episode, None if episode.end == "success" else self._why(episode, operator.move)

    def _why(self, episode: Episode, move: Move) -> Failure:
        scene, task = self.sim.scene, self._task
        if episode.fault:
            return Failure("a fault stopped the arm", episode.fault)
        if scene.is_lost():
            return Failure("the object was lost")
        left_m = [0.0]
        for index, (arm, aim) in enumerate(zip(task.arms, move.each_aim, strict=True)):
            if aim is None:
                continue
            left_m.append(scene.tool(index).distance_to(aim)[0])
            aim = aim.relative_to(scene.second_base) if index and scene.second_base else aim
            bounds_m = np.clip(aim.position_m, arm.limits.low_m, arm.limits.high_m)
            tool_m = episode.tool_poses[-1, 7 * index :][:3]
            is_held_back = np.abs(aim.position_m - bounds_m) > _AT_LIMIT_M
            for axis in np.flatnonzero(is_held_back & (np.abs(tool_m - bounds_m) < _AT_LIMIT_M)):
                place = f"{'xyz'[axis]} = {aim.position_m[axis]:.3f} m"
                return Failure(_OUTSIDE, f"{place}, and {arm.key}.limits end at {bounds_m[axis]:g}")
        last_m = episode.tool_poses[-round(_STILL_S * task.control_hz) - 1 :].reshape(
            -1, len(task.arms), 7
        )
        stage = f"in stage {move.stage}"
        if np.ptp(last_m[..., :3], axis=0).max() > _STILL_M:
            return Failure("the tool was still moving at task.max_steps", stage)
        if max(left_m) < _AT_AIM_M:
            return Failure("the tool reached its aim, and succeeded() stayed false", stage)
        how = f"{max(left_m) * 1e3:.0f} mm from it, with {episode.forces_n[-1]:.0f} N, {stage}"
        return Failure("the tool was blocked, or lacks an axis, on its way to its aim", how)


def require_working_scene(settings: Settings) -> None:
    """Finds the mistakes in a user's scene that would spoil a recording, before it begins."""
    rehearsal = Rehearsal(settings, has_cameras=False)
    rehearsal.reset()
    failures = []
    for _ in range(_CHECKED_ATTEMPTS if settings.operator.scripted else 0):
        _, failure = rehearsal.attempt(lambda steps: False)
        rehearsal.reset()
        if failure is None:
            return
        failures.append(failure)
    if failures and all(failure.cause == _OUTSIDE for failure in failures):
        raise InputError(
            f"{file_of(rehearsal.sim.scene)}: {_OUTSIDE}: {failures[0].detail}. Move it, or widen "
            "the limits. `robot-rl preview` shows both."
        )
