"""crisp_controllers' Cartesian controller and pose broadcaster, as in its release 2.3."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult

from robot_rl.controllers.ros_conversions import pose_from, vector
from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.ros.graph import Graph
from robot_rl.envs.sim.ros.robot import CONTROLLER, SimRobot
from robot_rl.settings.schema.rig import ImpedanceSettings
from robot_rl.transport.ros import JOINTS, POSE, WRENCH, Latest

_TOOL = "fr3_hand_tcp"
_TOOL_TO_FLANGE = np.array([0, 0, -0.1034, 0, 0, math.pi / 4])
_ORIGIN = Pose.from_array([0, 0, 0, 0, 0, 0, 1])
_MODEL_ERROR = np.array([0.003, -0.0015, 0.003, 0.006, 0.012, -0.012])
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
    "filter.output_torque": (0.5, 0.0, 1.0),
    "max_delta_tau": (0.5, 0.0, math.inf),
    "operational_space_regularization": (0.01, 0.001, 1.0),
    "variable_max_stiffness.translational": (900.0, 0.0, 5000.0),
    "variable_max_stiffness.rotational": (60.0, 0.0, 100.0),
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
    def __init__(self, graph: Graph, robot: SimRobot, gains: ImpedanceSettings) -> None:
        self._robot, self._gains = robot, gains
        self.broadcaster = graph.node("pose_broadcaster", parameters=True)
        self._node = node = graph.node(CONTROLLER, parameters=True)
        for each in (self.broadcaster, node):
            each.declare_parameter("end_effector_frame", _TOOL)
        for name, (default, low, high) in _NUMBERS.items():
            bounds = [FloatingPointRange(from_value=low, to_value=min(high, 1e300))]
            node.declare_parameter(name, default, ParameterDescriptor(floating_point_range=bounds))
        node.declare_parameters("", list(_SWITCHES.items()))
        node.declare_parameter("nullspace.projector_type", "kinematic")
        node.add_on_set_parameters_callback(self._accept)
        node.add_post_set_parameters_callback(self._apply)
        self._apply([])
        self._targets = Latest(node, POSE, "target_pose", reliable=True)
        self._postures = Latest(node, JOINTS, "target_joint", reliable=True)
        self._wrenches = Latest(node, WRENCH, "target_wrench", reliable=True)

    def take_target(self) -> None:
        """Reads targets, even while inactive. Frames, stamps and joint names are ignored."""
        if self._hears(self._postures) and len(self._postures.message.position) == 7:
            self._robot.posture_rad = np.array(self._postures.message.position)
        if self._hears(self._wrenches):
            wrench = self._wrenches.message.wrench
            numbers = np.r_[vector(wrench.force), vector(wrench.torque)]
            self._robot.feed_forward = np.nan_to_num(numbers, posinf=0, neginf=0)
            if not np.isfinite(numbers).all():
                self._robot.faults.add("reflex")
        if not self._hears(self._targets):
            return
        with contextlib.suppress(ValueError):  # From a quaternion of length 0.
            target = pose_from(self._targets.message.pose)
            if np.isfinite(target.as_array()).all():
                tool_in_model = _ORIGIN.relative_to(self._as_modelled(self._node, _ORIGIN))
                self._robot.target = tool_in_model.placed_in(target)
                return
        self._robot.faults.add("reflex")  # The controller checks nothing, and the driver fails.

    def broadcast_pose(self, tool: Pose) -> Pose:
        return self._as_modelled(self.broadcaster, tool)

    def _hears(self, topic: Latest) -> bool:
        return topic.poll() and self._node.count_publishers(topic.topic) <= 1

    def _as_modelled(self, node: Any, tool: Pose) -> Pose:
        if node.get_parameter("end_effector_frame").value != _TOOL:
            tool = tool.moved(_TOOL_TO_FLANGE)
        return tool.moved(_MODEL_ERROR) if "miscalibrate" in self._robot.faults else tool

    def _accept(self, parameters: list[Any]) -> Any:
        self._robot.hang_if_told()
        return SetParametersResult(successful=True)

    def _apply(self, parameters: list[Any]) -> None:
        """Applies the parameters. The x gains serve all axes, and most switches are ignored."""
        value = {name: self._node.get_parameter(name).value for name in _NUMBERS}
        # The parameters still read back as they were set.
        k_pos = min(value["task.k_pos_x"], value["variable_max_stiffness.translational"])
        k_rot = min(value["task.k_rot_x"], value["variable_max_stiffness.rotational"])
        rate_hz, is_limited = self._gains.rate_hz, self._node.get_parameter("limit_torques").value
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
        )
        with self._robot.lock:
            self._robot.arm.set_gains(gains)
            self._robot.torque_path.max_step_nm = value["max_delta_tau"] if is_limited else math.inf
            self._robot.torque_path.new_weight = value["filter.output_torque"]
