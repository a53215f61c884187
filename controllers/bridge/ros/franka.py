"""What franka_ros2 offers beside the controller: its mode, settings and recovery."""

import enum
from typing import Any

import numpy as np

from robot_rl.controllers.bridge.ros.calls import Calls
from robot_rl.controllers.ros_conversions import floats, vector
from robot_rl.core.errors import RobotRlError
from robot_rl.settings.schema.ros import FrankaSettings
from robot_rl.transport.ros import Latest, interface

_ACTIVE = 3  # Of lifecycle_msgs/State.
_MODE_LASTS_S = 1.0


class Mode(enum.IntEnum):
    OTHER, IDLE, MOVE, GUIDING, REFLEX, USER_STOPPED, RECOVERING = range(7)


class Franka:
    def __init__(self, node: Any, calls: Calls, settings: FrankaSettings, manager: str) -> None:
        self._calls, self.settings, self._manager = calls, settings, manager
        self.robot_state = Latest(
            node, "franka_msgs/msg/FrankaRobotState", settings.robot_state_topic
        )

    def mode(self) -> Mode:
        """Returns the robot's mode, or OTHER if the robot is silent."""
        self.robot_state.poll()
        is_fresh = self.robot_state.age_s < _MODE_LASTS_S
        return Mode(self.robot_state.message.robot_mode) if is_fresh else Mode.OTHER

    async def configure(self) -> None:
        """Sets the payload and the collision thresholds. The robot must be idle."""
        payload, collision = self.settings.payload, self.settings.collision
        await self._set(
            "SetLoad",
            "set_load",
            mass=float(payload.mass_kg),
            center_of_mass=floats(payload.centre_m),
            load_inertia=floats(np.diag(payload.inertia_kg_m2) * (payload.mass_kg > 0)),
        )
        limits = {
            "torque": floats(collision.joints_nm),
            "force": floats(np.repeat([collision.force_n, collision.torque_nm], 3)),
        }
        thresholds = {
            f"{bound}_{kind}_thresholds_{phase}": limits[kind]
            for kind in limits
            for bound in ("lower", "upper")  # The lower one only flags a contact.
            for phase in ("acceleration", "nominal")
        }
        await self._set("SetFullCollisionBehavior", "set_full_collision_behavior", **thresholds)

    def payload(self) -> Any:
        """Returns the payload that the robot has been given, as a geometry_msgs/Inertia."""
        self.robot_state.poll()
        if self.robot_state.message is None:
            raise RobotRlError(
                f"nothing arrives on {self.robot_state.topic}. Correct rig.ros.franka."
            )
        return self.robot_state.message.inertia_load.inertia

    def require_payload(self) -> None:
        load, wanted = self.payload(), self.settings.payload
        found = load.m * np.array([1, *vector(load.com)])
        if not np.allclose(found, wanted.mass_kg * np.array([1, *wanted.centre_m]), atol=1e-4):
            raise RobotRlError(
                f"the robot has a payload of {load.m:g} kg at {vector(load.com)} m, not the "
                f"{wanted.mass_kg:g} kg of rig.ros.franka.payload."
            )

    async def clear_error(self) -> None:
        """Clears the robot's error. This moves nothing, and fails while the user stop is down."""
        name = f"{self.settings.action_server}/error_recovery"
        cleared, _ = await self._calls.action(
            "franka_msgs/action/ErrorRecovery", name, self._calls.timeout_s
        )
        if not cleared:
            raise RobotRlError("the robot will not clear its error. Is the user stop down?")

    async def activate_hardware(self) -> None:
        response = await self._calls.service(
            "controller_manager_msgs/srv/SetHardwareComponentState",
            f"{self._manager}/set_hardware_component_state",
            name=self.settings.hardware,
            target_state=interface("lifecycle_msgs/msg/State")(id=_ACTIVE, label="active"),
        )
        if not response.ok:
            raise RobotRlError(
                f"the controller manager could not activate {self.settings.hardware}."
            )

    async def _set(self, kind: str, name: str, **fields: Any) -> None:
        service = f"{self.settings.service_server}/{name}"
        response = await self._calls.service(f"franka_msgs/srv/{kind}", service, **fields)
        if not response.success:
            raise RobotRlError(
                f"the robot refused {name}: {response.error}. It takes settings only while idle: "
                "deactivate any other controller that commands it."
            )
