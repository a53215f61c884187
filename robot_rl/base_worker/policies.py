"""Loads each kind of base policy, and refuses one that was made for another task."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robot_rl.base_worker.lerobot_policy import LeRobotPolicy
from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError
from robot_rl.core.files import read_json
from robot_rl.core.state_dict import Arrays, prefixed
from robot_rl.settings import plugins
from robot_rl.settings.compatibility import mismatch
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.validation import validated


class Question(NamedTuple):
    observation: Observation
    robot: Arrays  # With base.actions=joints: the LeRobot robot's own `state` and `images/NAME`.
    begins: bool  # Whether it is the first of an episode.


Act = Callable[[Question], ArrayLike]


def load(settings: BaseSettings, task: TaskSettings, example: Question) -> Act:
    if settings.custom:
        return _custom(settings.custom, task)
    folder = Path(str(settings.path))
    if (folder / "policy.json").is_file():
        return _export(folder, task)
    for checkpoint in (folder, folder / "pretrained_model"):
        if (checkpoint / "config.json").is_file():
            policy = LeRobotPolicy(checkpoint, settings, task, _as_recorded(example, task))
            return lambda question: policy.chunk(_as_recorded(question, task))
    raise InputError(
        f"base.path={folder} holds neither the policy.json of `robot-rl export format=policy` nor "
        "the config.json of a LeRobot checkpoint."
    )


def _custom(plugin: plugins.Plugin, task: TaskSettings) -> Act:
    policy = plugins.build(plugin, "base.custom", plugins.BASE)
    if missing := [name for name in getattr(policy, "cameras", ()) if name not in task.cameras]:
        raise InputError(
            f"the base policy needs the camera {missing[0]}, and task.cameras has not."
        )
    for name, ours in (("axes", list(task.axes)), ("control_hz", task.control_hz)):
        if not np.array_equal(its := getattr(policy, name, ours), ours):
            raise InputError(f"the base policy's {name} is {its}, and task.{name} is {ours}.")

    def act(question: Question) -> ArrayLike:
        if question.begins:
            getattr(policy, "begin_episode", lambda: None)()
        return policy.act(question.observation)

    return act


def _export(folder: Path, task: TaskSettings) -> Act:
    from robot_rl.policy import FORMAT_VERSION, METADATA_FILE, load_policy  # It loads JAX.

    metadata = read_json(folder / METADATA_FILE, FORMAT_VERSION, verify=True)
    if "spaces" in metadata:
        raise InputError(f"base.path={folder} is a policy of task=gym, and not of a robot.")
    its = {"task": as_tree(validated(TaskSettings, metadata["task"], "task"))}
    if different := mismatch("reuse", its, {"task": as_tree(task)}):
        raise InputError(f"the base policy at {folder} does not fit this task: its {different}.")
    policy = load_policy(folder, seed=0)

    def act(question: Question) -> ArrayLike:
        seen = question.observation
        if question.begins:
            policy.reset(seen.direction)
        poses = [pose.as_array() for pose in seen.tool_poses]
        observation = {"images": seen.images, "state": seen.state, "tool_poses": poses}
        return policy.act(observation, sample=False)  # The correction adds the noise.

    return act


def _as_recorded(question: Question, task: TaskSettings) -> Arrays:
    """As in LeRobot's own recording of the robot, or else in our export of the task's episodes."""
    seen = question.observation
    state = np.hstack([seen.state[name] for name in task.state_sizes])
    return question.robot or {"state": state} | prefixed("images", seen.images)
