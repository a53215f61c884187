"""What a command may not do with a rig, found before anything starts."""

import dataclasses

from robot_rl.commands.checks.reward import require_telling_reward
from robot_rl.core.errors import InputError, suggestion
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import SCENE_HANDS
from robot_rl.settings.workspace import inherited_cell_corners, require_workspace
from robot_rl.transport.arm_link import ADDRESS_KEY
from robot_rl.transport.sockets import checked_address

_WITH_OPERATOR = ("demo", "record", "train", "actor")
_WITH_TRIALS = ("eval", "rollouts")
_PEOPLE = "operator=keyboard, gamepad or spacemouse"


def require_allowed(
    command: str, settings: Settings, task_source: str = "the task", has_task_file: bool = False
) -> None:
    rig = settings.rig
    if settings.link.address is not None:
        checked_address(settings.link.address, "link.address", settings.link.keys)
    if rig.bridge:
        checked_address(rig.bridge.address, ADDRESS_KEY, rig.bridge.keys)
    if rig.second_arm:
        keys = rig.bridge.keys if rig.bridge else None
        checked_address(rig.second_arm.address, "rig.second_arm.address", keys)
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
    if command == "teach" and settings.task.second_arm:
        raise InputError(
            "teach shows one arm. Teach each as a task of its own, and copy the second's poses "
            "and limits to task.second_arm."
        )
    practises = command in ("train", "actor") and settings.agent.method != "bc"
    if practises and settings.operator.name == "none":
        if settings.task.reward.key:
            raise InputError(f"{task_source}: task.reward.key needs an operator to press it.")
        if settings.agent.method == "hg_dagger":
            raise InputError("agent=hg_dagger learns from takeovers, so it needs an operator.")
    if rig.real and (practises or command in _WITH_TRIALS) and not settings.operator.person:
        for index, step in enumerate(settings.task.reset.script or ()):
            if step.do == "ask":
                raise InputError(
                    f"{task_source}: task.reset.script[{index}] asks a person. Use {_PEOPLE}."
                )
    if command in (*_WITH_OPERATOR, *_WITH_TRIALS, "teach", "twin"):
        mismatch = None if rig.real else _mismatch_with_twin(command, settings)
        if rig.limits:
            mismatch = _mismatch_with_direct_arm(command, settings)
        if mismatch := mismatch or (_mismatch_with_cell(command, settings) if rig.bridge else None):
            raise InputError(f"{task_source}: {mismatch}")
        require_workspace(command, settings, has_task_file)
    if command in (*_WITH_OPERATOR, *_WITH_TRIALS, "classifier", "learner"):
        try:
            require_telling_reward(settings)
        except InputError as error:
            raise InputError(f"{task_source}: {error}") from None


def _mismatch_with_twin(command: str, settings: Settings) -> str | None:
    task, hands = settings.task, SCENE_HANDS[settings.task.scene.name]
    if task.scene.custom:  # It has checks of its own, and may have more cameras.
        return None
    scene = f"the twin's scene {task.scene.name} (task.scene.name)"
    if len(hands) != len(task.arms):
        arms = "two arms" if len(hands) == 2 else "one arm"
        return f"task.second_arm does not fit {scene}, which has {arms}."
    is_scripted = settings.operator.scripted and command in _WITH_OPERATOR
    for arm, fingers_move in zip(task.arms, hands, strict=True):
        if arm.gripper and not fingers_move:
            return f"{arm.key}.gripper needs a gripper, and in {scene} a part is fixed in the hand."
        if is_scripted and fingers_move and not arm.gripper:
            return f"{arm.key}.gripper must be true for the scripted operator of {scene}."
    prefixes = ("", "second_")[: len(hands)]
    cameras = [f"{prefix}wrist_{side}" for prefix in prefixes for side in ("front", "back")]
    if not settings.rig.bridge or command == "twin":
        return _missing_camera(settings, [*cameras, "overview"], "the twin")
    return None


def _mismatch_with_cell(command: str, settings: Settings) -> str | None:
    task, rig = settings.task, settings.rig
    gripper = rig.on_ros()[1].gripper
    if task.second_arm and rig.second_arm is None:
        return f"task.second_arm needs rig.second_arm, and rig={rig.name} has none."
    for arm in task.arms:
        if arm.gripper and gripper is None:
            return f"{arm.key}.gripper needs a gripper, and rig.ros.gripper is null."
        if arm.gripper and gripper and not (gripper.state_topic and gripper.joints):
            return (
                f"{arm.key}.gripper needs rig.ros.gripper.state_topic and joints, to feel a grasp."
            )
    if command == "twin":
        return None
    return _beyond_cell(command, settings) or _missing_camera(
        settings, [*rig.cameras], "rig.cameras"
    )


def _mismatch_with_direct_arm(command: str, settings: Settings) -> str | None:
    task, rig = settings.task, settings.rig
    if task.second_arm:
        return f"task.second_arm needs a rig on ROS 2, and rig={rig.name} drives one arm."
    return _beyond_cell(command, settings) or _missing_camera(
        settings, [*rig.cameras], "rig.cameras"
    )


def _beyond_cell(command: str, settings: Settings) -> str | None:
    rig, cell = settings.rig, settings.rig.cell
    assert cell
    # Teaching takes its box from the cell. A bridge has its own, which may have been measured.
    has_other_box = command == "teach" or (rig.bridge and inherited_cell_corners(settings))
    box: dict = {"low_m": cell.low_m, "high_m": cell.high_m} if has_other_box else {}
    try:
        for arm in settings.task.arms:
            dataclasses.replace(arm.limits, **box).require_within(cell, rig.cell_key)
    except InputError as error:
        return str(error)
    return None


def _missing_camera(settings: Settings, cameras: list[str], owner: str) -> str | None:
    for name in settings.task.cameras:
        if name not in cameras:
            advice = suggestion(name, cameras) or " Change the task, or the rig."
            has = f"only {', '.join(cameras)}" if cameras else "none"
            return f"task.cameras needs '{name}', and {owner} has {has}.{advice}"
    return None
