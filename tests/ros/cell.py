"""A simulated workcell: a simulator and a bridge as real processes, and a node that watches."""

import asyncio
import contextlib
import time

import numpy as np

from builders import COMMAND, Process, free_address, settings, wait_for
from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.controllers.remote_arm import RemoteArm
from robot_rl.controllers.ros_conversions import pose_from
from robot_rl.transport.ros import POSE, Latest, ros_node

CONTROLLER = "cartesian_impedance_controller"
# So long that a busy machine trips none of them.
PATIENT = ("rig.bridge.watchdog_s=30", "rig.bridge.stale_s=1.5", "rig.bridge.call_timeout_s=20")


class Cell(contextlib.ExitStack):
    def __init__(self, folder, domain_id):
        super().__init__()
        self._folder, self._processes = folder, []
        self.actors = contextlib.ExitStack()  # The arms that `arm` has opened.
        self.keys = [
            "rig=ros2_twin",
            f"rig.ros.network.domain_id={domain_id}",
            "rig.ros.network.localhost_only=true",
            f"rig.bridge.address={free_address()}",
            *PATIENT,
        ]

    def start(self, *keys, twin=True, bridge=True, **bridge_options):
        """`keys` are for the bridge and its actors. The simulator is always the stock one."""
        if twin:
            self.twin = self.run(*COMMAND, "twin", *self.keys)
        self.keys += keys
        if bridge:
            self.start_bridge(**bridge_options)
        rig = settings(*self.keys).rig
        self.node = self.enter_context(ros_node(rig.ros.network, "watcher"))
        self.robot = Robot(self.node, rig)
        topic = rig.ros.controller.target_topic
        self.targets = self.listen(topic, reliable=True)  # All that the controller has been sent.
        if twin:
            self.twin.says("The simulator is an FR3")
            self.pose()
        if bridge:
            wait_for(lambda: self.node.count_publishers(topic))
        return self

    def start_bridge(self, command=COMMAND, **options):
        self.bridge = self.run(*command, "bridge", *self.keys, **options)

    def run(self, *words, **options):
        process = Process(words, self._folder / f"{len(self._processes)}.log", **options)
        self._processes.append(process)
        return process

    def __exit__(self, *exception):
        self.actors.close()
        super().__exit__(*exception)
        for process in self._processes:
            process.popen.terminate()
        for process in self._processes:
            process.popen.wait(60)
            print(process.said)
        assert not any("Traceback" in process.said for process in self._processes)

    def arm(self, *keys, engaged=True):
        chosen = settings(*self.keys, *keys)
        arm = self.actors.enter_context(RemoteArm(chosen.rig, chosen.task))
        if engaged:
            arm.recover()
        return arm

    def inject(self, fault):
        self.twin.type(fault, "Now ")

    def pose(self):
        """The next that the robot publishes."""
        self.robot.readings.pose.poll()
        wait_for(self.robot.readings.pose.poll)
        return pose_from(self.robot.readings.pose.message.pose)

    def settled_pose(self):
        def still():
            before = self.pose()
            time.sleep(0.3)
            return before.distance_to(after := self.pose())[0] < 1e-4 and after

        return wait_for(still)

    def listen(self, topic, reliable=False):
        """A function that returns every pose that has come since."""
        heard, ear = [], Latest(self.node, POSE, topic, reliable=reliable, depth=10_000)

        def poses():
            while ear.poll():
                heard.append(pose_from(ear.message.pose))
            return list(heard)

        return poses

    def force_n(self):
        """The next that the robot publishes, along the tool's axis."""
        self.robot.readings.wrench.poll()
        wait_for(self.robot.readings.wrench.poll)
        return self.robot.readings.wrench.message.wrench.force.z

    def parameters(self, *names):
        return list(asyncio.run(self.robot.controller.read(CONTROLLER, names)).values())

    def is_controller_active(self):
        return asyncio.run(self.robot.controller.is_active())

    def set_tool(self, node, frame):
        from rclpy.parameter import Parameter

        parameters = [Parameter("end_effector_frame", value=frame).to_parameter_msg()]
        kind = "rcl_interfaces/srv/SetParameters"
        asyncio.run(self.robot.calls.service(kind, f"{node}/set_parameters", parameters=parameters))


def shifted(pose, x=0.0, y=0.0, z=0.0):
    """Along the tool's axes."""
    return pose.moved(np.array([x, y, z, 0, 0, 0]))


def drive(arm, target, until):
    def step():
        arm.command(target)
        return until(arm.read())

    wait_for(step)
    return arm.read()


def arrives(arm, target):
    def is_there(state):
        assert state.fault is None
        return state.pose.distance_to(target)[0] < 0.002

    drive(arm, target, is_there)
    arm.hold()


def press_on_rim(cell, arm):
    """Of the socket, from the home posture, with the spring's full force. Returns the target."""
    on_rim = shifted(arm.read().pose, x=0.015, z=0.065)
    arrives(arm, shifted(on_rim, z=-0.003))
    deep = shifted(on_rim, z=0.04)
    assert drive(arm, deep, lambda state: state.fault or cell.force_n() > 19).fault is None
    return deep
