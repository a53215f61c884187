"""The Cartesian controller's parameters, and switching it through the controller manager."""

import math
from collections.abc import Iterable
from typing import Any

from rclpy.parameter import Parameter, parameter_value_to_python

from robot_rl.controllers.bridge.ros import crisp
from robot_rl.controllers.bridge.ros.calls import Calls
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.settings.schema.rig import ImpedanceSettings
from robot_rl.settings.schema.ros import ControllerSettings

_STRICT = 2


class Controller:
    gains: ImpedanceSettings  # Those that were last set.

    def __init__(self, calls: Calls, settings: ControllerSettings) -> None:
        self._calls, self._settings, self.name = calls, settings, settings.name
        self._names: set[str] = set()

    async def list_parameters(self) -> set[str]:
        """Fetches the parameter names. They are not cached, as the controller may be rebuilt."""
        response = await self._calls.query(
            "rcl_interfaces/srv/ListParameters", f"{self.name}/list_parameters"
        )
        self._names = set(response.result.names)
        return self._names

    async def set_gains(self, gains: ImpedanceSettings, **others: bool) -> None:
        """Sets the gains atomically, so that no cycle runs a new stiffness with an old clip."""
        wanted = await self._parameters(gains) | others
        response = await self._calls.service(
            "rcl_interfaces/srv/SetParametersAtomically",
            f"{self.name}/set_parameters_atomically",
            parameters=[Parameter(name, value=wanted[name]).to_parameter_msg() for name in wanted],
        )
        if not response.result.successful:
            raise InputError(
                f"{self.name} refused its gains: {response.result.reason.rstrip('.')}. Check "
                "rig.ros.controller against the controller's version."
            )
        if different := await self._difference(wanted):
            raise RobotRlError(f"{self.name} did not keep its gains: {different}.")
        self.gains = gains

    async def difference_from(self, gains: ImpedanceSettings) -> str | None:
        """Names the first parameter that does not read back as `gains` would set it."""
        return await self._difference(await self._parameters(gains))

    async def _difference(self, wanted: dict[str, bool | float]) -> str | None:
        for name, value in (await self.read(self.name, wanted)).items():
            has_type = type(value) is type(wanted[name])
            if not (has_type and math.isclose(value, wanted[name], rel_tol=1e-4)):
                return f"{name} is {value}, not {wanted[name]}"
        return None

    async def read(self, node: str, names: Iterable[str]) -> dict[str, Any]:
        names = list(names)
        response = await self._calls.query(
            "rcl_interfaces/srv/GetParameters", f"{node}/get_parameters", names=names
        )
        values = [parameter_value_to_python(value) for value in response.values]
        if len(values) == len(names) and None not in values:
            return dict(zip(names, values, strict=True))
        if len(names) > 1:  # One unknown name empties the whole response, so ask for each.
            return {name: (await self.read(node, [name]))[name] for name in names}
        raise InputError(
            f"{node} has no parameter {names[0]}. Check rig.ros.controller against the "
            "controller's version."
        )

    async def states(self) -> dict[str, str]:
        """Returns the state of each loaded controller, by name."""
        response = await self._calls.query(
            "controller_manager_msgs/srv/ListControllers",
            f"{self._settings.manager}/list_controllers",
        )
        return {controller.name: controller.state for controller in response.controller}

    async def is_active(self) -> bool:
        states = await self.states()
        if self.name not in states:
            raise InputError(
                f"{self.name} is not loaded, only {', '.join(states)}. Start the robot's launch "
                "file, or set rig.ros.controller.name."
            )
        return states[self.name] == "active"

    async def switch(self, names: Iterable[str], *, active: bool) -> None:
        """Activates or deactivates controllers, skipping those that are in that state already."""
        states = await self.states()
        names = [name for name in names if (states.get(name) == "active") != active]
        if not names:
            return
        verb = "activate" if active else "deactivate"
        response = await self._calls.service(
            "controller_manager_msgs/srv/SwitchController",
            f"{self._settings.manager}/switch_controller",
            strictness=_STRICT,
            **{f"{verb}_controllers": names},
        )
        if not response.ok:
            raise RobotRlError(f"the controller manager could not {verb} {', '.join(names)}.")

    async def _parameters(self, gains: ImpedanceSettings) -> dict[str, bool | float]:
        values, names, fixed = gains.for_controller(), self._settings.gains, self._settings.fixed
        by_gain = {name: float(values[gain]) for gain in names for name in names[gain]}
        needed = crisp.parameters(self._names or await self.list_parameters(), gains, fixed)
        for name in needed.keys() & fixed.keys():
            if fixed[name] < needed[name]:
                raise InputError(
                    f"rig.ros.controller.fixed has {name} at {fixed[name]:g}, and the rig's gains "
                    f"need {needed[name]:g}. Leave it out: the bridge sets it."
                )
        return by_gain | needed | fixed
