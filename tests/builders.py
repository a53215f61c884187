"""Things that many tests need made."""

import hashlib
import json
import socket
import subprocess
import sys
import time
import uuid

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from robot_rl.agents.replay_buffer import ReplayBuffer, transitions
from robot_rl.cli.arguments import parse
from robot_rl.core.actions import ActionLayout
from robot_rl.core.episode import STATE_FIELDS, Episode
from robot_rl.core.geometry import Pose, Twist, Wrench
from robot_rl.core.protocols import ArmState, GripperState
from robot_rl.settings.compose import compose

COMMAND = [sys.executable, "-P", "-m", "robot_rl"]
SMALL_RUN = (
    "task.image_size_px=64",
    "vision.augmented_copies=1",
    "classifier.updates=150",
    "agent.hidden_sizes=[32,32]",
    "agent.batch_size=32",
    "agent.pretrain_updates=100",
    "agent.keypoints.first_updates=100",
    "agent.keypoints.refit_updates=10",
    "agent.base_policy.refit_updates=10",
    "agent.base_policy.refit_every_steps=120",
)
DEADLINE_S = 600  # Only ends a hang. No test passes or fails by speed.


def settings(*pairs):
    return compose(dict(pair.split("=", 1) for pair in pairs))


def run_command(*words, **options):
    return subprocess.run(
        [*COMMAND, *words], capture_output=True, text=True, timeout=DEADLINE_S, **options
    )


def robot_rl(*words, **options):
    """Runs a command that must succeed, and returns its JSON."""
    done = run_command(*words, "--json", **options)
    assert done.returncode == 0, done.stderr + done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def in_process(*words):
    """Quicker than `robot_rl`, for a command that starts no process."""
    return json.loads(json.dumps(parse([str(word) for word in words]).carry_out().json))


def wait_for(condition):
    deadline_s = time.monotonic() + DEADLINE_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


class Process:
    def __init__(self, words, log, stdin=subprocess.PIPE, **options):
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                words, stdin=stdin, stdout=file, stderr=file, text=True, **options
            )

    @property
    def said(self):
        return self._log.read_text()

    def says(self, text, times=1):
        def heard():
            is_running = self.popen.poll() is None
            assert is_running or self.said.count(text) >= times, self.said
            return self.said.count(text) >= times

        wait_for(heard)

    def has_died(self):
        """False, or a failure that shows why, so that no wait outlasts the process."""
        assert self.popen.poll() is None, self.said
        return False

    def type(self, line, answer=None):
        times = self.said.count(answer or "") + 1
        print(line, file=self.popen.stdin, flush=True)
        if answer:
            self.says(answer, times)

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(60)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def fingerprint(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def episode(sources="ppp", end="timeout", kind="online", **fields):
    """`sources` has a letter a step: p for the policy, h for a human."""
    steps, rng = len(sources), np.random.default_rng(len(sources))
    rewards = np.zeros(steps, np.float32)
    rewards[-1] = end == "success"
    defaults = {
        "id": uuid.uuid4().hex[:16],
        "task": "peg_insert",
        "period_s": 0.1,
        "images": {"wrist": rng.integers(256, size=(steps + 1, 8, 8, 3), dtype=np.uint8)},
        "image_times_s": {"wrist": 0.1 * np.arange(steps + 1)},
        "state": {name: rng.normal(size=(steps + 1, 3)).astype("f4") for name in STATE_FIELDS},
        "tool_poses": np.tile([0.5, 0, 0.1, 1, 0, 0, 0], (steps + 1, 1)),
        "proposals": rng.uniform(-1, 1, (steps, 6)).astype("f4"),
        "actions": rng.uniform(-1, 1, (steps, 6)).astype("f4"),
        "sources": np.array([{"p": "policy", "h": "human"}[letter] for letter in sources]),
        "weights_versions": np.zeros(steps, int),
        "rewards": rewards,
    }
    return Episode(kind=kind, end=end, **(defaults | fields))


class FakeArm:
    """An arm, and its clock, that is wherever it was last told to be, unless it is stuck."""

    def __init__(self, pose, stuck=False, has_gripper=False):
        self.pose, self.stuck = pose, stuck
        self.gripper = GripperState(1.0, False, False) if has_gripper else None
        self.fault, self.grips, self._travel_ticks = None, [], 0
        self.force_n = np.zeros(3)
        self.targets = []

    def read(self):
        zero = np.zeros(3)
        return ArmState(
            self.pose, Twist(zero, zero), Wrench(self.force_n, zero), self.fault, self.gripper
        )

    def grip(self, closed):
        """It takes three ticks, and closes on something."""
        self.grips.append(closed)
        self.gripper, self._travel_ticks = GripperState(0.6, closed, True), 3

    def command(self, target):
        self.targets.append(target)

    def hold(self):
        self.targets.append(self.pose)

    def recover(self):
        pass

    def use_gains(self, purpose):
        pass

    def wait_for_cycle(self):
        pass

    def wait_for_sensors(self):
        self._travel_ticks -= 1
        if self._travel_ticks == 0:
            closed = self.gripper.closed
            self.gripper = GripperState(0.2 if closed else 1.0, closed, False)
        if self.targets and not self.stuck:
            self.pose = self.targets[-1]


def vectors(bound, size=3):
    return st.lists(st.floats(-bound, bound), min_size=size, max_size=size).map(np.array)


rotations = vectors(1, 4).filter(lambda q: np.linalg.norm(q) > 0.1).map(Rotation.from_quat)
poses = st.builds(Pose, vectors(1), rotations)


def replayed(episode, observations):
    """A replay buffer that holds this one episode."""
    replay = ReplayBuffer(100)
    replay.add(episode, transitions(episode, observations, 1, 0.9, ActionLayout()))
    return replay
