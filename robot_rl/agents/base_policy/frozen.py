"""A user's frozen base policy. It has a process of its own, so it cannot delay the control loop."""

import json
import socket
import subprocess
import sys
import time
import weakref
from collections import deque
from concurrent import futures
from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol

import numpy as np
import safetensors.numpy

from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.state_dict import Arrays, prefixed
from robot_rl.settings.schema.base import BaseSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.settings.trees import as_tree

_PATIENCE_S = 0.025  # In real time, from the question. The sensors are read 35 ms before a command.
_STDERR = 2


class JointRobot(Protocol):
    """What a policy that was trained on a LeRobot robot's own joints and cameras needs."""

    def raw_observation(self) -> Arrays: ...

    def action_towards(self, positions: np.ndarray) -> np.ndarray: ...


class _Question(NamedTuple):
    answer: futures.Future[Arrays]
    step: int
    asked_s: float


class FrozenBase:
    """Plays the policy's action chunks, and asks for the next in time for it to arrive."""

    def __init__(
        self,
        settings: BaseSettings,
        task: TaskSettings,
        realtime: bool,
        robot: JointRobot | None = None,
    ) -> None:
        """It returns once the policy has given an action that fits the task."""
        self._settings, self._realtime, self._robot = settings, realtime, robot
        setup = {"base": as_tree(settings), "task": as_tree(task), "code": sys.path}
        ours, theirs = socket.socketpair()
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "robot_rl.base_worker", json.dumps(setup)],
                stdin=theirs.fileno(),
                stdout=_STDERR,  # Our stdout is for results.
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )
        self.pid, self.close = child.pid, weakref.finalize(self, _end, child)
        self._link, self._thread = Connection(ours.detach()), futures.ThreadPoolExecutor(1)
        self._question: _Question | None = None
        self._chunk = deque[np.ndarray]()
        self._step = self._first_step = self._latency_steps = 0
        try:
            self._exchange(self._request(_blank_observation(task), begins=True))
        except BaseException as error:
            self.close()
            raise InputError(str(error)) if isinstance(error, RobotRlError) else error from None

    def observe(self, observation: Observation) -> None:
        """Called at each step, before `action`. The policy works in between."""
        self._step += 1
        if not observation.tool_poses_before:
            self._first_step, self._begins = self._step, True
            self._chunk.clear()
        self._take_answer(0)
        if self._question is None and len(self._chunk) <= self._latency_steps:
            answer = self._thread.submit(self._exchange, self._request(observation, self._begins))
            self._question, self._begins = _Question(answer, self._step, time.monotonic()), False

    def action(self) -> np.ndarray | None:
        """None while the policy is late. The arm should then stay where it is."""
        if question := self._question:
            patience_s = _PATIENCE_S if self._realtime else self._settings.timeout_s
            self._take_answer(question.asked_s + patience_s - time.monotonic())
        if not self._chunk:
            return None
        action = self._chunk.popleft()
        return self._robot.action_towards(action) if self._robot else action.clip(-1, 1)

    def replan(self) -> None:
        """Drops the rest of the chunk, which is out of date once an operator has moved the arm."""
        self._chunk.clear()

    def _take_answer(self, within_s: float) -> None:
        if (question := self._question) is None:
            return
        if not futures.wait([question.answer], max(0, within_s)).done:
            if time.monotonic() - question.asked_s >= (timeout_s := self._settings.timeout_s):
                self.close()
                raise RobotRlError(
                    f"the base policy gave no action for {timeout_s:g} s (base.timeout_s)."
                )
            return
        self._question, chunk = None, question.answer.result()["actions"]
        if question.step >= self._first_step:  # Or it is for the last episode.
            self._latency_steps = self._step - question.step
            self._chunk = deque(chunk[min(self._latency_steps, len(chunk) - 1) :])

    def _request(self, observation: Observation, begins: bool) -> bytes:
        poses = observation.tool_poses, observation.tool_poses_before
        arrays = {
            **prefixed("images", observation.images),
            **prefixed("state", observation.state),
            **prefixed("robot", self._robot.raw_observation() if self._robot else {}),
            "tool_poses": np.array([pose.as_array() for each in poses for pose in each]),
            "is_backward": np.array([observation.direction == "backward"]),
            "begins": np.array([begins]),
        }
        return safetensors.numpy.save({n: np.ascontiguousarray(a) for n, a in arrays.items()})

    def _exchange(self, request: bytes) -> Arrays:
        try:
            self._link.send_bytes(request)
            answer = safetensors.numpy.load(self._link.recv_bytes())
        except (EOFError, OSError):
            raise RobotRlError("the base policy's process has ended.") from None
        if "error" in answer:
            raise RobotRlError(answer["error"].tobytes().decode())
        return answer


def _blank_observation(task: TaskSettings) -> Observation:
    frame = np.zeros((task.image_size_px, task.image_size_px, 3), np.uint8)
    state = {name: np.zeros(size, np.float32) for name, size in task.state_sizes.items()}
    poses = tuple(arm.reset.start for arm in task.arms)
    return Observation(dict.fromkeys(task.cameras, frame), {}, state, poses)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.wait()
