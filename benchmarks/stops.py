"""Measures how the arm stops in a ROS simulator that it starts itself, and prints a Markdown table.

.venv-ros/bin/python benchmarks/stops.py

The actor is the product's session, environment and reset script, without cameras or a policy
network. It drives the tool straight down at the table, and is stopped just after a target, which
is the worst moment. The speed is the median of a row's trials, and each other figure the worst.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.reduction import DupFd
from multiprocessing.synchronize import Event
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from robot_rl.controllers.fr3_kinematics import frames
from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.controllers.ros_conversions import pose_from, stamp_s, vector
from robot_rl.core.episode import Observation
from robot_rl.core.errors import RobotRlError
from robot_rl.core.geometry import Pose
from robot_rl.core.log import log
from robot_rl.devices.page_link import PageInput, PageLink
from robot_rl.rollout.labelling import NoReward
from robot_rl.rollout.session import open_session
from robot_rl.settings.compose import compose
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.ros import Latest, ros_node

STOPS = ("Stop", "Ctrl-C", "Actor killed", "Bridge killed")
MOTIONS = ("episode", "reset", "homing")
SPOT_M, TABLE_M = (0.57, 0.07), 0.05  # Clear of the socket. The tool's height at contact.
GOAL_M = 0.02  # Under the table, so that an arm which is not stopped strikes it and pushes.
# Heights over the table: where each motion is at full speed in time, and where it is stopped.
RUN_UP_M, STOP_AT_M = {"episode": 0.06, "reset": 0.1, "homing": 0.06}, 0.035
GENTLE_M, PRESSING_N = 0.003, 15.0  # For the trials that are stopped while they press.
WATCH_S, LASTING_S = 1.5, 0.2
PATIENCE_S, STALL_S, MAX_SPOILED = 60.0, 0.2, 10
STOCK_HOME_M = np.array([0.5, 0, 0.15])
ACTORS = multiprocessing.get_context("forkserver")  # So that each trial need not import anew.
ACTORS.set_forkserver_preload(
    ["robot_rl.rollout.session", "robot_rl.settings.compose", "scipy.optimize"]
)


def home_posture_rad() -> list[float]:
    """With the tool at the goal, pointing as it does at the stock home."""
    stock_rad = np.array(compose({"rig": "ros2_twin"}).rig.ros.franka.homing.joints_rad)
    flange = frames(stock_rad)[-1]
    flange[:3, 3] += np.array([*SPOT_M, GOAL_M]) - STOCK_HOME_M

    def miss(joints_rad: np.ndarray) -> np.ndarray:
        return np.append(frames(joints_rad)[-1] - flange, joints_rad[2])  # The elbow stays upright.

    return least_squares(miss, stock_rad).x.tolist()


KEYS = {
    "rig": "ros2_twin",
    "rig.ros.network.domain_id": "88",
    "rig.bridge.address": "tcp://127.0.0.1:5562",
    "rig.bridge.limits.low_m": "[0.25, -0.3, 0]",
    "rig.ros.franka.homing.clear_low_m": "[0.25, -0.3, 0]",
    "rig.ros.franka.homing.joints_rad": json.dumps(home_posture_rad()),
    "rig.ros.franka.homing.retract_m": "0.003",
    "task.limits.low_m": "[0.42, -0.08, 0]",
    "task.reset.retract_m": "0.003",
    "task.reset.spread_m": "[0, 0, 0]",
    "operator": "none",
}


def settings_for(motion: str, height_m: float) -> Settings:
    start_m = [*SPOT_M, GOAL_M if motion == "reset" else height_m]
    homing = {"rig.home_every_episodes": "1"} if motion == "homing" else {}
    settings = compose(KEYS | homing | {"task.reset.position_m": json.dumps(start_m)})
    return dataclasses.replace(settings, task=dataclasses.replace(settings.task, cameras=()))


class Down:
    """A `Policy` at full action."""

    version = 0

    def act(self, observation: Observation) -> np.ndarray:
        return np.array([0.0, 0, 1, 0, 0, 0])


def act(motion: str, height_m: float, descriptors: list, is_placed: Event) -> None:
    page = PageLink([shared.detach() for shared in descriptors])
    settings = settings_for(motion, height_m)
    with contextlib.suppress(KeyboardInterrupt), open_session(settings, page) as session:
        place(session.rig.arm, height_m)
        env = session.env(NoReward())
        if motion != "reset":
            session.reset(env)
        is_placed.set()
        if motion == "episode":
            session.run(env, "online", None, Down())
        else:
            session.reset(env)  # The second one homes.


def place(arm: RemoteArm, height_m: float) -> None:
    goal = Pose.from_array([*SPOT_M, height_m, 1, 0, 0, 0])
    arm.recover()
    while (state := arm.read()).pose.distance_to(goal)[0] > 0.002:
        if state.fault:
            arm.recover()
        arm.command(goal)
        time.sleep(0.02)
    arm.hold()


class Spoiled(RobotRlError):
    """The trial does not show what it should, as happens on a busy machine."""


class Trial(NamedTuple):
    speed_mm_s: float
    hold_ms: float
    travel_mm: float
    peak_n: float
    lasting_n: float


class Watcher:
    """Of what the robot publishes and the controller is sent."""

    def __init__(self, node: Any, settings: Settings) -> None:
        ros, pose = settings.rig.ros, "geometry_msgs/msg/PoseStamped"
        self._poses = Latest(node, pose, ros.state.pose_topic)
        self._wrenches = Latest(node, "geometry_msgs/msg/WrenchStamped", ros.state.wrench_topic)
        self._targets = Latest(node, pose, ros.controller.target_topic, reliable=True)
        self.position_m, self.force_n = np.full(3, np.nan), math.nan
        self._heights: deque[tuple[float, float]] = deque(maxlen=25)  # Stamped: the last 0.1 s.
        self._target_m, self._target_at_s = np.full(3, np.nan), -math.inf

    def look(self) -> bool:
        """Whether a target has come."""
        time.sleep(0.001)
        if self._poses.poll():
            self.position_m = pose_from(self._poses.message.pose).position_m
            self._heights.append((stamp_s(self._poses.message), self.position_m[2]))
        if self._wrenches.poll():
            self.force_n = float(np.linalg.norm(vector(self._wrenches.message.wrench.force)))
        if has_target := self._targets.poll():
            self._target_m = pose_from(self._targets.message.pose).position_m
            self._target_at_s = time.monotonic()
        return has_target

    def await_target(self, is_due: Callable[[], bool], is_alive: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while not (self.look() and self._target_m[2] < self.position_m[2] - 0.001 and is_due()):
            if time.monotonic() > deadline_s or not is_alive():
                raise Spoiled("the arm did not come down")

    def measure(self, stop: Callable[[], None]) -> Trial:
        start_m, started_s, seen = self.position_m, time.monotonic(), []
        stop()
        took_s, rose_m = np.subtract(self._heights[-1], self._heights[0])
        while (elapsed_s := time.monotonic() - started_s) < WATCH_S:
            self.look()
            travel_m = np.linalg.norm(self.position_m - start_m)
            seen.append((elapsed_s, travel_m, self.force_n, self._wrenches.age_s))
        times_s, travels_m, forces_n, ages_s = np.array(seen).T
        rests_at_target = np.linalg.norm(self._target_m - self.position_m) < 0.001
        if self._target_at_s < started_s and rests_at_target:
            raise Spoiled("the arm held before it was stopped")
        if ages_s.max() > STALL_S:
            raise Spoiled(f"the simulator published nothing for {ages_s.max():.1f} s")
        return Trial(
            -rose_m / took_s * 1e3,
            (self._target_at_s - started_s) * 1e3 if rests_at_target else math.inf,
            travels_m.max() * 1e3,
            forces_n.max(),
            forces_n[times_s > WATCH_S - LASTING_S].mean(),
        )


@contextlib.contextmanager
def running(command: str) -> Iterator[subprocess.Popen]:
    keys = (f"{key}={value}" for key, value in KEYS.items() if key.startswith("rig"))
    words = [sys.executable, "-P", "-m", "robot_rl", command, *keys]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_trial(
    watcher: Watcher, bridge: subprocess.Popen, stop: str, motion: str, presses: bool
) -> Trial:
    height_m = TABLE_M + (GENTLE_M if presses else RUN_UP_M[motion])
    page, is_placed = PageLink(), ACTORS.Event()
    shared = [DupFd(descriptor) for descriptor in page.descriptors]
    actor = ACTORS.Process(target=act, args=(motion, height_m, shared, is_placed))
    actor.start()
    stops = {
        "Stop": lambda: page.tell(PageInput(stopped=True)),  # As the console's process does.
        "Ctrl-C": lambda: os.kill(actor.pid, signal.SIGINT),
        "Actor killed": actor.kill,
        "Bridge killed": bridge.kill,
    }

    def is_due() -> bool:
        is_low = watcher.position_m[2] < TABLE_M + STOP_AT_M
        return is_placed.is_set() and (watcher.force_n > PRESSING_N if presses else is_low)

    try:
        watcher.await_target(is_due, actor.is_alive)
        return watcher.measure(stops[stop])
    finally:
        actor.kill()
        actor.join()
        page.close()


def row(stop: str, motion: str, moving: list[Trial], pressing: list[Trial]) -> str:
    free, pressed, both = (Trial(*np.max(t, axis=0)) for t in (moving, pressing, moving + pressing))
    speed_mm_s = np.median([trial.speed_mm_s for trial in moving])
    figures = f"{speed_mm_s:.0f} | {both.hold_ms:.0f} | {free.travel_mm:.1f} | {free.peak_n:.1f}"
    return f"| {stop} | {motion} | {figures} | {pressed.peak_n:.1f} | {both.lasting_n:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2, help="at full speed, beside one pressing")
    parser.add_argument("--stops", nargs="+", choices=STOPS, default=STOPS)
    parser.add_argument("--motions", nargs="+", choices=MOTIONS, default=MOTIONS)
    options, rows, spoiled = parser.parse_args(), [], []
    settings = compose(KEYS)
    with (
        running("twin"),
        ros_node(settings.rig.ros.network, "benchmark") as node,
        contextlib.ExitStack() as bridges,
    ):
        watcher, bridge = Watcher(node, settings), bridges.enter_context(running("bridge"))
        for stop, motion in itertools.product(options.stops, options.motions):
            results: list[Trial] = []
            while len(results) <= options.trials:
                if bridge.poll() is not None:
                    bridge = bridges.enter_context(running("bridge"))
                try:
                    presses = len(results) == options.trials
                    results.append(run_trial(watcher, bridge, stop, motion, presses))
                    log(f"{stop}, {motion}: {np.round(results[-1], 1).tolist()}")
                except Spoiled as error:
                    spoiled.append(f"{stop}, {motion}: {error}")
                    if len(spoiled) > MAX_SPOILED:
                        sys.exit("\n".join([*spoiled, "Run it on a quiet machine."]))
            rows.append(row(stop, motion, results[:-1], results[-1:]))
    print(
        "| Stop | During | Speed, mm/s | Time to hold, ms | Travel, mm | Peak force, N "
        "| Peak force if pressing, N | Lasting push, N |",
        "|---|---|---|---|---|---|---|---|",
        *rows,
        *(f"\nMade again: {trial}." for trial in spoiled),
        sep="\n",
    )


if __name__ == "__main__":
    main()
