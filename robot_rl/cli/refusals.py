"""What a command may not do with a rig, found before anything starts."""

from robot_rl.core.errors import InputError
from robot_rl.core.settings import Settings
from robot_rl.transport.arm_link import ADDRESS_KEY
from robot_rl.transport.sockets import checked_address

_WITH_OPERATOR = ("demo", "record", "train", "actor")
_PEOPLE = "operator=keyboard, gamepad or spacemouse"


def require_allowed(command: str, settings: Settings) -> None:
    rig = settings.rig
    if settings.link.address is not None:
        checked_address(settings.link.address, "link.address")
    if rig.bridge:
        checked_address(rig.bridge.address, ADDRESS_KEY)
    if rig.real and command in ("demo", "twin"):
        raise InputError(
            f"{command} is for the twin, and rig={rig.name} is a real arm. Use rig=ros2_twin."
        )
    if command == "teach" and not settings.operator.person:
        raise InputError(f"teach needs a person. Use {_PEOPLE}.")
    if command in ("demo", "record") and settings.operator.name == "none":
        raise InputError(f"demonstrations need an operator. Use {_PEOPLE}, or scripted.")
    if command == "demo" and settings.has_console:
        raise InputError(
            "demo runs unattended. To watch or take part, run record, classifier, train and eval."
        )
    if rig.real and command in _WITH_OPERATOR and settings.operator.scripted:
        raise InputError(
            f"rig={rig.name} is a real arm, which no scripted operator may drive. "
            f"Use {_PEOPLE}{'' if command == 'record' else ', or none'}."
        )
    if rig.bridge and command in (*_WITH_OPERATOR, "eval", "teach"):
        for name in settings.task.cameras:
            if name not in rig.cameras:
                raise InputError(
                    f"task.cameras needs '{name}', and rig.cameras has only "
                    f"{', '.join(rig.cameras)}. Add it to the rig, or change the task."
                )
