"""Makes, connects and disconnects LeRobot's robots and teleoperators, avoiding their traps."""

import contextlib
import dataclasses
import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from robot_rl.core.errors import InputError, unknown
from robot_rl.settings.schema.lerobot import LeRobotSettings

ROBOT_KEY, LEADER_KEY = "rig.lerobot.robot", "operator.leader.teleop"
_DROPS_TORQUE = "disable_torque_on_disconnect"


def make_robot(settings: LeRobotSettings) -> Any:
    from lerobot import robots

    given = dict(settings.robot or {})
    if given.get(_DROPS_TORQUE):
        raise InputError(f"{ROBOT_KEY}.{_DROPS_TORQUE} would let the arm fall. Leave it out.")
    with _blaming(ROBOT_KEY):
        config = _config(robots, robots.RobotConfig, given, ROBOT_KEY, settings)
        if can_hold := hasattr(config, _DROPS_TORQUE):
            setattr(config, _DROPS_TORQUE, False)
        robot = robots.make_robot_from_config(config)
    if not can_hold:  # Its own may drop the torque, and `__del__` calls it too.
        robot.disconnect = lambda: _disconnect_cameras(robot)
    return robot


def make_leader(given: Mapping[str, Any], settings: LeRobotSettings) -> Any:
    from lerobot import teleoperators

    with _blaming(LEADER_KEY):
        config = _config(
            teleoperators, teleoperators.TeleoperatorConfig, given, LEADER_KEY, settings
        )
        return teleoperators.make_teleoperator_from_config(config)


def joint_names(device: Any, key: str) -> list[str]:
    if others := [name for name in device.action_features if not name.endswith(".pos")]:
        raise InputError(f"{key} has the action {others[0]}. Only joints' positions are supported.")
    return [name.removesuffix(".pos") for name in device.action_features]


@contextlib.contextmanager
def connected(device: Any, key: str) -> Iterator[None]:
    """Connects with no prompt, and refuses a device that is not calibrated."""
    try:
        with _blaming(key):
            device.connect(calibrate=False)
            is_calibrated = device.is_calibrated
        if not is_calibrated:
            raise InputError(
                f"{key} is not calibrated: its motors do not match {device.calibration_fpath}. "
                f"Check {key}.id, or run `lerobot-calibrate`."
            )
        yield
    finally:
        with contextlib.suppress(Exception):  # It may be unplugged, or half connected.
            device.disconnect()


@contextlib.contextmanager
def connected_robot(robot: Any) -> Iterator[dict[str, float]]:
    """Yields the goals that the motors are holding from an earlier command, if that can be read.

    Such motors are not configured again, since LeRobot drops their torque to do that.
    """
    configure, bus, goals = robot.configure, getattr(robot, "bus", None), {}

    def configure_unless_holding() -> None:
        with contextlib.suppress(Exception):  # Other buses have no such registers.
            if bus is not None and all(bus.sync_read("Torque_Enable", normalize=False).values()):
                with contextlib.suppress(RuntimeError):  # It has no calibration.
                    goals.update(bus.sync_read("Goal_Position"))
                return
        configure()

    robot.configure = configure_unless_holding
    with connected(robot, ROBOT_KEY):
        yield goals


def describe(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or repr(error)


def _config(
    package: Any, registry: Any, given: Mapping[str, Any], key: str, settings: LeRobotSettings
) -> Any:
    import draccus
    from lerobot import cameras
    from lerobot.utils.import_utils import register_third_party_plugins

    register_third_party_plugins()
    for each in [cameras] + [package] * (given["type"] not in registry.get_known_choices()):
        for module in pkgutil.iter_modules(each.__path__):  # A type is known once it is imported.
            with contextlib.suppress(ImportError):
                importlib.import_module(f"{each.__name__}.{module.name}")
    if given["type"] not in (known := registry.get_known_choices()):
        raise unknown(f"{key}.type", given["type"], known)
    names = [field.name for field in dataclasses.fields(known[given["type"]])]
    for name in given.keys() - {"type", *names}:
        raise unknown(f"key under {key}", name, names)
    config = draccus.decode(registry, dict(given))
    # With use_degrees=false, LeRobot reads -100 to 100 over the calibrated range.
    if hasattr(config, "use_degrees") and not (config.use_degrees and settings.units == "degrees"):
        raise InputError(f"{key} needs use_degrees: true, and rig.lerobot.units: degrees.")
    return config


def _disconnect_cameras(robot: Any) -> None:
    for camera in getattr(robot, "cameras", {}).values():
        camera.disconnect()


@contextlib.contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A plugin may raise anything.
        raise InputError(f"{key}: {describe(error)}.") from None
