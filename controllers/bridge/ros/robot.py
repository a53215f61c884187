"""The robot's ROS interface. Creating it publishes nothing, so `doctor` can use it too."""

from typing import Any

from robot_rl.controllers.bridge.ros.calls import Calls
from robot_rl.controllers.bridge.ros.controller import Controller
from robot_rl.controllers.bridge.ros.franka import Franka, Mode
from robot_rl.controllers.bridge.ros.readings import Readings
from robot_rl.core.errors import RobotRlError
from robot_rl.core.protocols import ArmState
from robot_rl.settings.schema.rig import RigSettings


class Robot:
    def __init__(self, node: Any, rig: RigSettings) -> None:
        self.node, self.rig = node, rig
        self.bridge, self.ros = bridge, ros = rig.on_ros()
        self.calls = Calls(node, bridge.call_timeout_s)
        self.readings = Readings(node, ros, bridge.stale_s)
        self.controller = Controller(self.calls, ros.controller)
        self.franka = None
        if ros.franka:
            self.franka = Franka(node, self.calls, ros.franka, ros.controller.manager)
        self.target_topic: str = node.resolve_topic_name(ros.controller.target_topic)
        wrench_topics = [node.resolve_topic_name(rig.wrench_topic)] if rig.wrench_topic else []
        self.command_topics: list[str] = [self.target_topic, *wrench_topics]

    def state(self) -> ArmState:
        """Returns the last valid state, however old it is."""
        if self.readings.state is None:
            raise RobotRlError("the robot has not reported its state.")
        return self.readings.state

    def mode(self) -> Mode:
        return self.franka.mode() if self.franka else Mode.OTHER
