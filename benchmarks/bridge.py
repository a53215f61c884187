"""Measures the bridge against a simulator that it starts itself, and prints one JSON object.

.venv-ros/bin/python benchmarks/bridge.py
"""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.controllers.safety import SafeArm
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Arm
from robot_rl.core.rate import RateLimiter
from robot_rl.envs.sim.arm import SimArm
from robot_rl.envs.sim.scenes.peg import PegScene
from robot_rl.settings.compose import compose
from robot_rl.transport.ros import Latest, ros_node

KEYS = {
    "rig": "ros2_twin",
    "rig.ros.network.domain_id": "88",
    "rig.bridge.address": "tcp://127.0.0.1:5562",
}
SETTINGS = compose(KEYS)
TASK, RIG = SETTINGS.task, SETTINGS.rig
DOWN = Pose.from_array(TASK.reset.position_m + TASK.reset.quaternion_xyzw).rotation
TRIALS = 10


@contextlib.contextmanager
def command(name: str) -> Iterator[None]:
    words = [sys.executable, "-P", "-m", "robot_rl", name, *map("=".join, KEYS.items())]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def settle_at(arm: Arm, wait_for_sensors: Callable[[], None], position_m: list[float]) -> None:
    arm.recover()
    for _ in range(25):
        arm.command(arm.read().pose.towards(Pose(np.array(position_m), DOWN), 0.02, 0.1))
        wait_for_sensors()


def act(arm: Arm, wait_for_sensors: Callable[[], None], actions: np.ndarray) -> Pose:
    """As the environment does."""
    safe = SafeArm(arm, TASK.limits, DOWN)
    for action in actions:
        safe.move_by(action * TASK.action_scale)
        wait_for_sensors()
    return safe.read().pose


def round_trips_ms(arm: RemoteArm) -> dict[str, float]:
    arm.recover()
    pose, times_s, rng = arm.read().pose, [], np.random.default_rng(0)
    for _ in range(2000):
        time.sleep(rng.uniform(0, 0.01))
        started_s = time.perf_counter()
        arm.command(pose)
        times_s.append(time.perf_counter() - started_s)
    assert arm.read().fault is None
    return {"median": np.median(times_s) * 1e3, "p99": np.percentile(times_s, 99) * 1e3}


def ends_apart_mm(remote: RemoteArm, node: object) -> list[float]:
    """From the same posture, after ten random actions of three steps each, in free space."""
    joints = Latest(node, "sensor_msgs/msg/JointState", RIG.ros.franka.joints_topic)
    scene, rate_limiter, apart_mm = PegScene(TASK.scene), RateLimiter(TASK.period_s), []
    local = SimArm(scene.model, scene.data, RIG)
    for seed in range(TRIALS):
        actions = np.random.default_rng(seed).uniform(-1, 1, (10, 6)).repeat(3, axis=0)
        actions[:, 2] *= 0.3  # Clear of the socket.
        actions = np.pad(actions, [(0, 5), (0, 0)])  # Zeros, so that it ends at rest.
        settle_at(remote, rate_limiter.wait_for_cycle, [0.5, 0, 0.14])
        remote.hold()
        time.sleep(1)
        joints.poll()
        local.rest_at(np.array(joints.message.position))
        in_process = act(local, lambda: local.advance(TASK.period_s), actions)
        rate_limiter.wait_for_cycle()
        apart_mm.append(
            act(remote, rate_limiter.wait_for_cycle, actions).distance_to(in_process)[0] * 1e3
        )
        assert remote.read().fault is None
    return apart_mm


def watch(topic: Latest, duration_s: float, measure: Callable[[], float]) -> list[float]:
    values, end_s = [], time.monotonic() + duration_s
    while time.monotonic() < end_s:
        if topic.poll():
            values.append(measure())
        time.sleep(0.001)
    return values


class Forces:
    """A clock that takes down every wrench that the robot publishes."""

    def __init__(self, node: object) -> None:
        self._topic = Latest(node, "geometry_msgs/msg/WrenchStamped", RIG.ros.state.wrench_topic)
        self.seen_n: list[float] = []

    def wait_for_sensors(self) -> None:
        self.seen_n += watch(self._topic, TASK.period_s, self._force_n)

    def _force_n(self) -> float:
        force = self._topic.message.wrench.force
        return float(np.linalg.norm([force.x, force.y, force.z]))


def pushes(arm: RemoteArm, forces: Forces, x_m: float, contact_m: float) -> dict[str, list]:
    """Straight down at full action, from 3 to 5 cm above the contact."""
    result: dict[str, list] = {"peak_n": [], "settled_n": [], "tripped": []}
    settle_at(arm, forces.wait_for_sensors, [x_m, 0, 0.13])
    for height_m in contact_m + np.linspace(0.03, 0.05, TRIALS):
        settle_at(arm, forces.wait_for_sensors, [x_m, 0, height_m])
        forces.seen_n.clear()
        act(arm, forces.wait_for_sensors, np.tile([0, 0, 1, 0, 0, 0], (25, 1)))
        result["peak_n"].append(max(forces.seen_n))
        result["settled_n"].append(np.mean(forces.seen_n[-100:]))
        result["tripped"].append(arm.read().fault is not None)
    settle_at(arm, forces.wait_for_sensors, [x_m, 0, 0.13])
    return result


def main() -> None:
    with (
        command("twin"),
        ros_node(RIG.ros.network, "benchmark") as node,
        command("bridge"),
        RemoteArm(RIG, TASK) as arm,
    ):
        forces = Forces(node)
        result = {
            "ends_apart_mm": ends_apart_mm(arm, node),
            "round_trip_ms": round_trips_ms(arm),
            "push_on_table": pushes(arm, forces, 0.56, 0.05),
            "push_on_socket": pushes(arm, forces, 0.52, 0.085),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
