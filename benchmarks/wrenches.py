"""Measures how wrench actions keep to their limits, in a ROS simulator that it starts itself.

.venv-ros/bin/python benchmarks/wrenches.py

Each trial's actor sends random full-scale actions on `object_flip`, and changes them every 1 to 8
steps. It is then killed, just after an action. The state is the robot's, 250 times a second.
"""

import argparse
import contextlib
import json
import multiprocessing
import subprocess
import sys
import time
from multiprocessing.synchronize import Event

import numpy as np

from robot_rl.controllers.bridge.ros.readings import Readings
from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.settings.compose import compose
from robot_rl.transport.ros import ros_node

KEYS = {
    "task": "object_flip",
    "rig": "ros2_twin",
    "rig.ros.network.domain_id": "88",
    "rig.bridge.address": "tcp://127.0.0.1:5562",
}
ALL_AXES, WATCH_S = {"task.axes": "[x,y,z,rx,ry,rz]"}, 1.0


def act(keys: dict, seed: int, steps: int, has_begun: Event, is_done: Event) -> None:
    settings, rng = compose(KEYS | keys), np.random.default_rng(seed)
    task, arm = settings.task, RemoteArm(settings.rig, settings.task)
    arm.recover()
    arm.use_gains("reset")
    while max(arm.read().pose.distance_to(task.reset.start)) > 0.02:
        arm.command(task.reset.start)
        time.sleep(0.02)
    arm.use_gains("wrench")
    has_begun.set()
    signs = np.repeat(rng.choice([-1, 1], (steps, 6)), rng.integers(1, 9, steps), axis=0)
    for step, action in enumerate(signs[:steps] * task.layout.is_free):
        time.sleep(task.period_s * bool(step))
        arm.exert(action * task.action_scale)
        if fault := arm.read().fault:
            sys.exit(fault.reason)
    is_done.set()
    time.sleep(60)


def trial(readings: Readings, keys: dict, seed: int, steps: int) -> dict:
    actors = multiprocessing.get_context("spawn")
    has_begun, is_done = actors.Event(), actors.Event()
    actor = actors.Process(target=act, args=(keys, seed, steps, has_begun, is_done))
    actor.start()
    states, until_s = [], np.inf
    while time.monotonic() < until_s:
        if until_s == np.inf and (is_done.is_set() or not actor.is_alive()):
            actor.kill()
            until_s = time.monotonic() + WATCH_S
        readings.refresh()
        if has_begun.is_set() and readings.state and readings.state not in states[-1:]:
            states.append(readings.state)
        time.sleep(0.003)
    task = compose(KEYS | keys).task
    positions_m = np.array([state.pose.position_m for state in states])
    turns_rad = np.array([task.reset.start.offset_to(state.pose)[3:] for state in states])
    low_m, high_m = task.limits.low_m, task.limits.high_m
    return {
        "axes": task.axes,
        "faulted": not is_done.is_set(),
        "inside_mm": 1e3 * np.minimum(positions_m - low_m, high_m - positions_m).min(),
        "inside_rad": (task.limits.rotation_rad - np.abs(turns_rad)).min(),
        "speed_m_s": max(np.linalg.norm(state.twist.linear_m_s) for state in states),
        "speed_rad_s": max(np.linalg.norm(state.twist.angular_rad_s) for state in states),
        "last_speed_m_s": np.linalg.norm(states[-1].twist.linear_m_s),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--steps", type=int, default=60)
    options, rig = parser.parse_args(), compose(KEYS).rig
    with contextlib.ExitStack() as stack:
        for command in ("twin", "bridge"):
            keys = [f"{k}={v}" for k, v in KEYS.items() if command == "twin" or k != "task"]
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "robot_rl", command, *keys], stdin=subprocess.PIPE
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
        node = stack.enter_context(ros_node(rig.ros.network, "watcher"))
        readings = Readings(node, rig.ros, rig.bridge.stale_s)
        for seed in range(options.trials):
            keys = ALL_AXES if seed % 2 else {}
            print(json.dumps(trial(readings, keys, seed, options.steps)), flush=True)


if __name__ == "__main__":
    main()
