"""franka_ros2's settings and error recovery, and ros2_control's manager."""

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
        node = graph.node("action_server")
        graph.action(node, "franka_msgs/action/ErrorRecovery", "error_recovery", self._clear_error)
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
