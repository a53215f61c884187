"""franka_ros2's settings, error recovery and joint moves, and ros2_control's manager."""

from typing import Any

import numpy as np

from robot_rl.core.log import log
from robot_rl.envs.sim.ros.graph import Graph
from robot_rl.envs.sim.ros.robot import BROADCASTERS, CONTROLLER, SimRobot
from robot_rl.transport.ros import interface

_ACTIVE = 3  # Of lifecycle_msgs/State.


class FrankaNodes:
    def __init__(self, graph: Graph, robot: SimRobot) -> None:
        self._robot = robot
        node, kinds = graph.node("service_server"), "franka_msgs/srv"
        graph.service(node, f"{kinds}/SetLoad", "set_load", self._set_load)
        kind, name = f"{kinds}/SetFullCollisionBehavior", "set_full_collision_behavior"
        graph.service(node, kind, name, self._set_thresholds)
        node, kinds = graph.node("action_server"), "franka_msgs/action"
        for kind, name, serve in (
            ("ErrorRecovery", "error_recovery", self._clear_error),
            ("PTPMotion", "ptp_motion", self._move_joints),
        ):  # The driver makes a whole joint move in the one thread that serves these.
            graph.action(node, f"{kinds}/{kind}", name, serve, lambda: bool(robot.joint_move))
        node, kinds = graph.node("controller_manager"), "controller_manager_msgs/srv"
        graph.service(node, f"{kinds}/ListControllers", "list_controllers", self._list)
        graph.service(node, f"{kinds}/SwitchController", "switch_controller", self._switch)
        kind, name = f"{kinds}/SetHardwareComponentState", "set_hardware_component_state"
        graph.service(node, kind, name, self._set_hardware)

    def _set_load(self, request: Any, response: Any) -> None:
        if self._is_idle(response):
            self._robot.payload_kg = request.mass
            self._robot.payload_centre_m = np.array(request.center_of_mass)

    def _set_thresholds(self, request: Any, response: Any) -> None:
        if self._is_idle(response):
            self._robot.reflex_wrench = np.array(request.upper_force_thresholds_nominal)

    def _is_idle(self, response: Any) -> bool:
        response.success = not self._robot.is_moving
        response.error = "" if response.success else "not possible while the robot is moving"
        return response.success

    def _clear_error(self, handle: Any, result: Any) -> bool:
        self._robot.hang_if_told()
        with self._robot.lock:
            if "user_stop" in self._robot.faults:
                return False
            self._robot.has_error = False
        log("Cleared the error.")
        return True

    def _move_joints(self, handle: Any, result: Any) -> bool:
        robot, goal = self._robot, handle.request
        goal_rad = np.array(goal.goal_joint_configuration)
        rad_s = np.array(goal.maximum_joint_velocities)

        def has_arrived() -> bool:
            return bool(np.abs(robot.arm.joints_rad - goal_rad).max() <= goal.goal_tolerance)

        with robot.lock:
            if robot.is_moving or not robot.may_move or not len(goal_rad) == len(rad_s) == 7:
                result.error_message = "it needs seven joints and an idle robot"
                return False
            robot.joint_move = goal_rad, rad_s
        log("Moving in joint space.")
        robot.wait_while(lambda: robot.may_move and not has_arrived())
        with robot.lock:
            robot.joint_move = None
            robot.arm.rest_at(robot.arm.joints_rad)
        return has_arrived()

    def _list(self, request: Any, response: Any) -> None:
        entry = interface("controller_manager_msgs/msg/ControllerState")
        response.controller = [
            entry(name=name, state="active" if name in self._robot.active else "inactive")
            for name in (*BROADCASTERS, CONTROLLER)
        ]

    def _switch(self, request: Any, response: Any) -> None:
        response.ok = self._robot.switch(
            request.activate_controllers, request.deactivate_controllers
        )

    def _set_hardware(self, request: Any, response: Any) -> None:
        robot = self._robot
        wanted = (request.name, request.target_state.id) == ("FrankaHardwareInterface", _ACTIVE)
        response.ok = wanted and not robot.has_error
        if response.ok and not robot.hardware_is_active:
            robot.hardware_is_active = True
            log("Activated the hardware.")
