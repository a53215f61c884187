"""crisp_controllers' Cartesian controller and pose broadcaster."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult

from robot_rl.controllers.ros_conversions import pose_from
from robot_rl.controllers.ros_twin.graph import Graph
from robot_rl.controllers.ros_twin.robot import CONTROLLER, TwinRobot
from robot_rl.core.geometry import Pose
from robot_rl.core.rig_settings import ImpedanceSettings
from robot_rl.transport.ros import Latest

_TOOL = "fr3_hand_tcp"
_TOOL_TO_FLANGE = np.array([0, 0, -0.1034, 0, 0, math.pi / 4])
# The controller's own defaults and bounds, so the arm is far too soft until its gains are set.
_NUMBERS = {
    **{f"task.k_pos_{axis}": (500.0, 0.0, 5000.0) for axis in "xyz"},
    **{f"task.k_rot_{axis}": (30.0, 0.0, 5000.0) for axis in "xyz"},
    **{f"task.d_{kind}_{axis}": (-1.0, -1.0, 5000.0) for kind in ("pos", "rot") for axis in "xyz"},
    **{f"task.error_clip.{axis}": (0.1, 0.0, math.inf) for axis in "xyz"},
    **{f"task.error_clip.r{axis}": (0.5, 0.0, math.inf) for axis in "xyz"},
    "nullspace.stiffness": (1.0, 0.0, 500.0),
    "nullspace.damping": (-1.0, -1.0, 500.0),
    "filter.target_pose": (0.1, 0.1, 1.0),
    "max_delta_tau": (0.5, 0.0, math.inf),
}
_SWITCHES = {
    "limit_error": True,
    "limit_torques": True,
    "stop_commands": False,
    "use_coriolis_compensation": False,
    "use_gravity_compensation": False,
    "use_local_jacobian": False,
    "use_operational_space": False,
}


class CrispNodes:
    def __init__(self, graph: Graph, robot: TwinRobot, gains: ImpedanceSettings) -> None:
        self._robot, self._gains = robot, gains
        self.broadcaster = graph.node("pose_broadcaster", parameters=True)
        self._node = node = graph.node(CONTROLLER, parameters=True)
        for each in (self.broadcaster, node):
            each.declare_parameter("end_effector_frame", _TOOL)
        for name, (default, low, high) in _NUMBERS.items():
            bounds = [FloatingPointRange(from_value=low, to_value=min(high, 1e300))]
            node.declare_parameter(name, default, ParameterDescriptor(floating_point_range=bounds))
        node.declare_parameters("", list(_SWITCHES.items()))
        node.add_on_set_parameters_callback(self._accept)
        node.add_post_set_parameters_callback(self._apply)
        self._apply([])
        self._targets = Latest(node, "geometry_msgs/msg/PoseStamped", "target_pose", reliable=True)

    def take_target(self) -> None:
        """Whether active or not. Its frame and stamp are ignored."""
        if not self._targets.poll() or self._node.count_publishers(self._targets.topic) > 1:
            return
        with contextlib.suppress(ValueError):  # From a quaternion of length 0.
            target = pose_from(self._targets.message.pose)
            if np.isfinite(target.as_array()).all():
                on_flange = self._on_flange(self._node)
                self._robot.target = target.moved(-_TOOL_TO_FLANGE) if on_flange else target
                return
        self._robot.faults.add("reflex")  # The controller checks nothing, and the driver fails.

    def broadcast_pose(self, tool: Pose) -> Pose:
        return tool.moved(_TOOL_TO_FLANGE) if self._on_flange(self.broadcaster) else tool

    def _on_flange(self, node: Any) -> bool:
        return node.get_parameter("end_effector_frame").value != _TOOL

    def _accept(self, parameters: list[Any]) -> Any:
        self._robot.hang_if_told()
        return SetParametersResult(successful=True)

    def _apply(self, parameters: list[Any]) -> None:
        """The twin's law has one gain for three axes, and takes x's. It ignores the switches."""
        value = {name: self._node.get_parameter(name).value for name in _NUMBERS}
        k_pos, k_rot, rate_hz = value["task.k_pos_x"], value["task.k_rot_x"], self._gains.rate_hz
        d_pos, d_rot = value["task.d_pos_x"], value["task.d_rot_x"]
        gains = dataclasses.replace(
            self._gains,
            stiffness_n_m=k_pos,
            damping_n_s_m=d_pos if d_pos > 0 else 2 * math.sqrt(k_pos),
            stiffness_nm_rad=k_rot,
            damping_nm_s_rad=d_rot if d_rot > 0 else 2 * math.sqrt(k_rot),
            error_clip_m=value["task.error_clip.x"],
            error_clip_rad=value["task.error_clip.rx"],
            target_filter_s=1 / (rate_hz * max(-math.log(value["filter.target_pose"]), 1e-12)),
            nullspace_stiffness_nm_rad=value["nullspace.stiffness"],
            torque_rate_nm_s=value["max_delta_tau"] * rate_hz,
        )
        with self._robot.lock:
            self._robot.arm.set_gains(gains)
