"""Answers each observation on standard input, a socket, with a chunk of actions or an error."""

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
import safetensors.numpy

from robot_rl.base_worker.policies import Question, load
from robot_rl.core.episode import Observation
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.state_dict import Arrays, under
from robot_rl.settings import plugins
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.validation import validated

_NICENESS = 5  # Below the control loop, and above the learner.


def main(setup_json: str) -> None:
    os.nice(_NICENESS)
    setup, link = json.loads(setup_json), Connection(os.dup(0))
    plugins.look_in(setup["code"])
    settings = validated(BaseSettings, setup["base"], "base")
    task = validated(TaskSettings, setup["task"], "task")
    policy = None
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            question = _question(safetensors.numpy.load(link.recv_bytes()), len(task.arms))
            try:
                policy = policy or load(settings, task, question)
                answer = {"actions": _chunk(policy, question, task)}
            except RobotRlError as error:
                answer = _error(str(error))
            except Exception as error:
                traceback.print_exc()
                answer = _error(f"the base policy raised {error!r}.")
            link.send_bytes(safetensors.numpy.save(answer))


def _question(arrays: Arrays, arms: int) -> Question:
    poses = tuple(map(Pose.from_array, arrays["tool_poses"]))
    observation = Observation(
        images=under("images", arrays),
        image_times_s={},
        state=under("state", arrays),
        tool_poses=poses[:arms],
        direction="backward" if arrays["is_backward"][0] else "forward",
        tool_poses_before=poses[arms:],
    )
    return Question(observation, under("robot", arrays), bool(arrays["begins"][0]))


def _chunk(policy: Callable, question: Question, task: TaskSettings) -> np.ndarray:
    chunk = np.array(policy(question), np.float32, ndmin=2, order="C")
    size = len(question.robot["state"]) if question.robot else task.layout.size
    if chunk.shape[1:] != (size,) or not len(chunk):
        raise RobotRlError(
            f"the base policy's actions have shape {chunk.shape}, and the task's have {size} "
            f"numbers: {', '.join(task.axes)}{', and the gripper' * task.gripper}. It must return "
            "one action, or a row for each step of a chunk."
        )
    if not np.isfinite(chunk).all():
        raise RobotRlError("the base policy's action is not finite, so it is not sent.")
    return chunk


def _error(message: str) -> Arrays:
    return {"error": np.frombuffer(message.encode(), np.uint8)}


if __name__ == "__main__":
    main(sys.argv[1])
