"""Checks that FZI's cartesian_compliance_controller gives way, and how fast it moves.

It is admittance control: the tool's speed is the spring's force plus the sensor's, over a damping
set by its solver's gains. Those are 0 by default, and a silent sensor reads as no force.
"""

from collections.abc import Collection, Mapping
from typing import Any

from robot_rl.controllers.bridge.ros.robot import Robot
from robot_rl.core.errors import InputError

_SOLVER_STEP_S, _KEPT_VELOCITY = 0.02, 0.9  # Fixed in its forward dynamics, for a unit mass.
_MIN_FRACTION, _MAX_FRACTION = 0.1, 1.01  # Of the gain that gives the rig's damping.
_MAX_D_OVER_P_S = 0.1
_SOLVER = "forward_dynamics"
_SHIPPED = "launch/ur_controllers.yaml"


def is_fzi(names: Collection[str]) -> bool:
    return "stiffness.trans_x" in names


def hears_the_sensor(robot: Robot) -> None:
    name, topic = robot.controller.name, robot.readings.wrench.topic
    if name not in (info.node_name for info in robot.node.get_subscriptions_info_by_topic(topic)):
        raise InputError(
            f"{name} does not listen to {topic}, so the arm would not give way on contact. Remap "
            f"its {name}/ft_sensor_wrench to that topic, as docs/hardware.md shows."
        )


async def gains_suit_the_rig(robot: Robot) -> None:
    """Checks the damping. The leash limits the speed only if that is at least the rig's."""
    name, springs = robot.controller.name, robot.rig.springs().values()
    dampings = {
        "trans": ("damping_n_s_m", max(spring.damping_n_s_m for spring in springs)),
        "rot": ("damping_nm_s_rad", max(spring.damping_nm_s_rad for spring in springs)),
    }
    axes = [(kind, f"pd_gains.{kind}_{axis}") for kind in dampings for axis in "xyz"]
    names = [f"{axis}.{term}" for _, axis in axes for term in "pd"]
    solver = ["ik_solver", "command_interfaces", "solver.error_scale", "solver.iterations"]
    value = await robot.controller.read(name, solver + names)
    if value["ik_solver"] != _SOLVER:
        raise InputError(
            f"{name} has the ik_solver {value['ik_solver']}, whose speed cannot be checked. Load "
            f"it with {_SHIPPED}, which has {_SOLVER}."
        )
    if not (value["solver.error_scale"] > 0 and value["solver.iterations"] > 0):
        raise InputError(
            f"{name} cannot move: its solver.error_scale or solver.iterations is not positive. "
            f"Load it with {_SHIPPED}."
        )
    speed_per_force = _speed_per_force(value, robot.rig.impedance.rate_hz)
    for kind, axis in axes:
        (key, damping), p, d = dampings[kind], value[f"{axis}.p"], value[f"{axis}.d"]
        suitable = 1 / (damping * speed_per_force)
        if not _MIN_FRACTION * suitable <= p <= _MAX_FRACTION * suitable:
            effect = "move faster than its limits allow" if p > suitable else "hardly give way"
            raise InputError(
                f"{name} has {axis}.p at {p:g}, so the arm would {effect}. Load it with "
                f"{_SHIPPED}, or set {suitable:.3g}, which suits the rig's {key} of {damping:g}."
            )
        if not 0 <= d <= _MAX_FRACTION * _MAX_D_OVER_P_S * p:
            raise InputError(
                f"{name} has {axis}.d at {d:g}, which would jerk the arm at each target. Set it "
                f"between 0 and {_MAX_D_OVER_P_S * p:.3g}."
            )


def _speed_per_force(value: Mapping[str, Any], rate_hz: int) -> float:
    """Returns the tool's speed per unit of force at a gain of 1, if the arm keeps up."""
    speed = value["solver.error_scale"] * _SOLVER_STEP_S * _KEPT_VELOCITY / (1 - _KEPT_VELOCITY)
    if "position" in value["command_interfaces"]:  # Each cycle then covers whole solver steps.
        speed *= _SOLVER_STEP_S * value["solver.iterations"] * rate_hz
    return speed
