"""The Franka Hand's actions. If an object is fixed in the hand, only the reported gap moves."""

import time
from typing import Any

from robot_rl.core.log import log
from robot_rl.envs.sim.hand import WIDEST_M, SimHand
from robot_rl.envs.sim.ros.graph import Graph
from robot_rl.envs.sim.ros.robot import SimRobot
from robot_rl.transport.ros import JOINTS, Publisher

_MAX_SPEED_M_S = 0.1
_REACTION_S, _STEP_S = 0.3, 0.02
_CLOSING_TOLERANCE_M = 0.005


class HandNode:
    def __init__(self, graph: Graph, robot: SimRobot, held_width_m: float) -> None:
        self._robot, self._held_width_m, self._width_m = robot, held_width_m, held_width_m
        self._goals = 0  # A new goal, or `stop`, ends the one before.
        node = graph.node("franka_gripper")
        graph.action(node, "franka_msgs/action/Move", "move", self._move)
        graph.action(node, "franka_msgs/action/Grasp", "grasp", self._grasp)
        graph.action(node, "control_msgs/action/GripperCommand", "gripper_action", self._command)
        graph.service(node, "std_srvs/srv/Trigger", "stop", self._stop)
        self._fingers = Publisher(node, JOINTS, "~/joint_states", "", reliable=True)
        self._fingers.message.name = ["fr3_finger_joint1", "fr3_finger_joint2"]

    def publish(self, stamp: Any) -> None:
        if hand := self._robot.arm.hand:
            self._width_m = round(hand.read().opening * WIDEST_M, 4)
        self._fingers.message.position = [self._width_m / 2] * 2
        self._fingers.publish(stamp)

    def _move(self, handle: Any, result: Any) -> bool:
        goal = handle.request
        stopped = self._travel(handle, goal.width, goal.speed)
        result.success = stopped and abs(self._width_m - goal.width) < 0.001
        return result.success

    def _grasp(self, handle: Any, result: Any) -> bool:
        goal = handle.request
        stopped = self._travel(handle, 0.0, goal.speed)
        off_m = self._width_m - goal.width
        result.success = stopped and -goal.epsilon.inner <= off_m <= goal.epsilon.outer
        return result.success

    def _command(self, handle: Any, result: Any) -> bool:
        """Runs a GripperCommand. As on the real hand, the goal is half the gap, the result all."""
        width_m = 2 * handle.request.command.position
        stopped = self._travel(handle, width_m, _MAX_SPEED_M_S)
        result.position = self._width_m
        result.reached_goal = stopped and abs(self._width_m - width_m) <= _CLOSING_TOLERANCE_M
        return result.reached_goal

    def _stop(self, request: Any, response: Any) -> None:
        self._goals += 1
        response.success = True
        log("Stopped the gripper.")

    def _travel(self, handle: Any, width_m: float, speed_m_s: float) -> bool:
        """Moves the fingers. Returns whether they came to rest at the goal or on an object."""
        if not (0 <= width_m <= WIDEST_M and speed_m_s > 0):
            return False
        goal_number = self._goals = self._goals + 1
        end_m, stride_m = max(width_m, self._held_width_m), min(speed_m_s, _MAX_SPEED_M_S) * _STEP_S
        time.sleep(_REACTION_S)
        self._robot.wait_while(lambda: "hang_gripper" in self._robot.faults)
        if hand := self._robot.arm.hand:
            return goal_number == self._goals and self._move_fingers(hand, width_m < WIDEST_M / 2)
        while goal_number == self._goals and not handle.is_cancel_requested:
            if self._width_m == end_m:
                return True
            self._width_m = min(max(end_m, self._width_m - stride_m), self._width_m + stride_m)
            time.sleep(_STEP_S)
        return False

    def _move_fingers(self, hand: SimHand, closed: bool) -> bool:
        """Moves the simulated fingers, which can only open or close fully."""
        with self._robot.lock:
            hand.grip(closed)
        self._robot.wait_while(lambda: hand.read().moving)
        self._width_m = round(hand.read().opening * WIDEST_M, 4)
        return True
