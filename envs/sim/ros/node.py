"""`robot-rl twin`: the simulator, posing on ROS 2 as one or two FR3s with wrist cameras."""

import array
import dataclasses
import gc
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.core.stopping import StopRequest
from robot_rl.core.terminal import Terminal
from robot_rl.envs.sim.ros.arm_nodes import ArmNodes
from robot_rl.envs.sim.ros.robot import FAULTS, SimRobot
from robot_rl.envs.sim.twin import SimRig
from robot_rl.settings.schema.rig import RigSettings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.transport.arm_link import Server
from robot_rl.transport.arm_messages import ArmReply, ArmRequest, SceneQuery, SceneState
from robot_rl.transport.messages import HandshakeError
from robot_rl.transport.ros import IMAGE, POSE, Latest, Publisher, ros_node

_CYCLE_S = 0.004
_FRAME_EVERY = 8  # In cycles, so 31 Hz.
_REST_EVERY_S = 0.066  # By the clock, or the hand would seem silent when cycles run long.
_MAX_CATCHING_UP_S = 0.1
_LISTEN_S = 2.0


def run_ros_simulator(task: TaskSettings, rig: RigSettings) -> None:
    """Runs the simulator on ROS 2 until Ctrl-C or SIGTERM."""
    _, ros = rig.on_ros()
    with (
        StopRequest() as stop,
        Server(None) as link,
        ros_node(ros.network, "robot_rl_twin") as node,
    ):
        other = Latest(node, POSE, "franka_robot_state_broadcaster/current_pose")
        listen_until_s = time.monotonic() + _LISTEN_S
        # Like a real camera, it publishes whole frames. Wrenches are the bridge's to limit.
        sim = SimRig(dataclasses.replace(task, crops={}, wrench=None), rig)
        domain = node.context.get_domain_id()
        for camera in sim.cameras.values():
            camera.read()  # The first frame is slow.
        time.sleep(max(0.0, listen_until_s - time.monotonic()))
        if other.poll():
            raise InputError(
                f"a robot or another simulator is already on ROS domain {domain}. Stop it, or "
                "choose another with rig.ros.network.domain_id=N."
            )
        other.close()
        arms = [ArmNodes(node, SimRobot(sim.arm, rig.impedance.rate_hz), sim, rig, link)]
        if task.second_arm:
            second = SimRobot(sim.arms[1], rig.impedance.rate_hz, beside=arms[0].robot)
            arms.append(ArmNodes(node, second, sim, rig.of_second_arm(), link))
        loop = _SimLoop(node, arms, sim, task, link)
        for arm in arms:
            arm.graph.start()
        log(f"The simulator is an FR3 on ROS domain {domain}. Type `help` to list its faults.")
        if task.second_arm and rig.second_arm:
            log(f"Its second arm is in the namespace {rig.second_arm.namespace}.")
        gc.freeze()  # A full collection would stall the loop.
        try:
            loop.run(stop.requested)
        finally:
            for arm in arms:
                arm.graph.stop()


class _SimLoop:
    def __init__(
        self, node: Any, arms: list[ArmNodes], sim: SimRig, task: TaskSettings, link: Server
    ) -> None:
        self._node, self._arms, self._sim, self._link = node, arms, sim, link
        self._robot, self._scene_name = arms[0].robot, task.scene.name
        self._terminal = Terminal()
        self._images = {
            name: Publisher(node, IMAGE, f"{name}/color/image_raw", name, reliable=True)
            for name in sim.cameras
        }

    def run(self, stop: Callable[[], bool]) -> None:
        """Steps the physics in real time. It skips a long stall, and does not catch up."""
        robot, step_s = self._robot, self._sim.scene.model.opt.timestep
        simulated_to_s = rest_at_s = time.monotonic()
        cycle = 0
        while not stop():
            cycle += 1
            self._answer_until(simulated_to_s + _CYCLE_S)
            now_s, stamp = time.monotonic(), self._node.get_clock().now().to_msg()
            simulated_to_s = max(simulated_to_s, now_s - _MAX_CATCHING_UP_S)
            duration_s = (now_s - simulated_to_s) // step_s * step_s
            simulated_to_s += duration_s
            with robot.lock:
                for arm in self._arms:
                    arm.crisp.take_target()
                    arm.robot.before_physics()
                self._sim.arm.advance(duration_s)
                for arm in self._arms:
                    arm.publish(cycle, arm.robot.after_physics(), stamp)
                self._publish_frames(cycle, stamp)
                if now_s - rest_at_s >= _REST_EVERY_S:
                    rest_at_s = now_s
                    for arm in self._arms:
                        arm.publish_rest(stamp)
                    for line in self._terminal.lines():
                        self._handle_line(line)

    def _publish_frames(self, cycle: int, stamp: Any) -> None:
        """Publishes the frames that are due. The cameras take turns, so that no cycle is long."""
        for turn, (name, publisher) in enumerate(self._images.items()):
            if (cycle - turn) % _FRAME_EVERY or "freeze_cameras" in self._robot.faults:
                continue
            pixels, image = self._sim.cameras[name].read().pixels, publisher.message
            image.height, image.width, image.step = *pixels.shape[:2], pixels.strides[0]
            image.encoding, image.data = "rgb8", array.array("B", pixels.tobytes())
            publisher.publish(stamp)

    def _answer_until(self, due_s: float) -> None:
        while True:
            if received := self._link.receive(max(0.0, due_s - time.monotonic())):
                with self._robot.lock:
                    self._link.reply(self._show(received[1]))
            if time.monotonic() >= due_s:
                return

    def _show(self, request: ArmRequest) -> ArmReply:
        scene = self._sim.scene
        if not isinstance(request, SceneQuery):
            return HandshakeError("this is the simulator, not a bridge")
        now = scene.fixtures(), scene.data.qpos[scene.is_loose]
        for given, own in zip((request.fixtures, request.loose), now, strict=True):
            if given is not None and (given.shape != own.shape or not np.isfinite(given).all()):
                return HandshakeError("its scene has other fixtures")
        if request.fixtures is not None:
            scene.place(request.fixtures)
        if request.loose is not None:
            scene.set_loose(request.loose)
        data = scene.data
        return SceneState(data.qpos.copy(), scene.fixtures(), self._scene_name, data.qvel.copy())

    def _handle_line(self, line: str) -> None:
        word = line.removeprefix("second ")
        if word in FAULTS:
            self._arms[0 if word == line else -1].robot.faults.add(word)
            log(f"Now {FAULTS[word]}.")
        elif word == "clear":
            for arm in self._arms:
                arm.robot.faults.clear()
            log("Now all is in order.")
        else:
            words = FAULTS | {"clear": "all of these end"}
            if len(self._arms) > 1:
                words["second FAULT"] = "the same, for the second arm"
            log("\n".join(f"  {name:<16}{effect}" for name, effect in words.items()))
