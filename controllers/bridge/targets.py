"""The one publisher of targets."""

from robot_rl.controllers.bridge.readings import POSE
from robot_rl.controllers.bridge.robot import Robot
from robot_rl.controllers.ros_conversions import set_pose
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import ArmState
from robot_rl.transport.ros import Outlet


class Targets:
    """A `Drive`. It publishes nothing until `start` says that the tool frames were checked."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        topic, frame = robot.target_topic, robot.ros.base_frame
        self._outlet = Outlet(robot.node, POSE, topic, frame, reliable=True)
        self._started = False
        self.holding = True

    def start(self) -> None:
        """Holds at the measured pose, even if another is latched."""
        self._started, self.holding = True, False
        self.hold()

    def read(self) -> ArmState:
        return self._robot.state()

    def command(self, target: Pose) -> None:
        if self._started:
            set_pose(self._outlet.message.pose, target)
            self._outlet.publish(self._robot.node.get_clock().now().to_msg())
            self.holding = False

    def hold(self) -> None:
        if not self.holding:
            self.command(self.read().pose)
        self.holding = True
