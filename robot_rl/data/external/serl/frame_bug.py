"""Undoes SERL's old frame bug, which mixed each translation into the rotation beside it."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import state_key
from robot_rl.core.episode import Episode
from robot_rl.data.external.action_scale import squared_residual
from robot_rl.data.external.serl.state import EULER, leak
from robot_rl.settings.schema.task import TaskSettings

_MIN_STEPS, _CLEARLY_LESS = 8, 0.6
_ANGULAR = "angular_velocity_rad_s"


def without_frame_bug(episode: Episode, task: TaskSettings) -> Episode:
    """Corrects an episode that has the bug. If the file's poses do not tell, its motion does."""
    assert episode.origin
    if (has_bug := episode.origin.has_frame_bug) is False:
        return episode
    state, actions = dict(episode.state), episode.actions.copy()
    arms = [arm for arm in (0, 1) if state_key(arm, EULER) in state]
    for arm, reset in zip(arms, task.starts(episode.direction), strict=False):
        own = actions[:, arm * actions.shape[1] // len(arms) :]
        if own.shape[1] < 6:
            continue
        turns = Rotation.from_euler("xyz", state[state_key(arm, EULER)])
        poses, start = episode.tool_poses, reset.start
        if not has_bug:
            shifts_m = start.rotation.apply(np.array(state[state_key(arm, "position_m")]))
            poses = np.hstack([start.position_m + shifts_m, (start.rotation * turns).as_quat()])
        corrected = own[:, 3:6] + leak(poses[:-1], own[:, :3])
        if has_bug or _explains_better(corrected, own[:, 3:6], turns):
            own[:, 3:6] = corrected
            name = state_key(arm, _ANGULAR)
            state[name] = state[name] + leak(poses, state[state_key(arm, "velocity_m_s")])
    return replace(episode, state=state, actions=actions)


def _explains_better(corrected: np.ndarray, recorded: np.ndarray, turns: Rotation) -> bool:
    """Whether the corrected actions fit the tool's rotation clearly better than the recorded."""
    if len(recorded) < _MIN_STEPS:
        return False
    steps = np.pad((turns[:-1].inv() * turns[1:]).as_rotvec(), ((1, 1), (0, 0)), mode="edge")
    around = np.stack([steps[:-2].ravel(), steps[1:-1].ravel(), steps[2:].ravel()], axis=1)
    after, before = (squared_residual(around, actions.ravel()) for actions in (corrected, recorded))
    return after < _CLEARLY_LESS * before
